package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/shardfeed/shardfeed/daemon/client"
)

// The folder "train" holds 25 images in three class folders.
func Example() {
	ctx := context.Background()
	loader, err := client.Open(ctx, client.Options{
		Spec: map[string]any{"source": "train", "batch_size": 5, "ops": []any{map[string]any{"center_crop": 4}}},
		Rank: 1, WorldSize: 2,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer loader.Close()

	for batch, err := range loader.Epoch(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		pixels, _ := client.Values[uint8](batch, "image")
		labels, _ := client.Values[int64](batch, "label")
		valid, _ := client.Values[bool](batch, "valid")
		fmt.Println(batch.Step, len(pixels), labels, valid)
	}
	// Output:
	// 0 240 [1 1 1 1 1] [true true true true true]
	// 1 240 [1 1 2 2 2] [true true true true true]
	// 2 144 [2 2 0] [true true false]
}

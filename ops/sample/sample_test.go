package sample

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestLayoutsNameTheAxesOfRanksThreeToFive(t *testing.T) {
	for name, want := range map[string]string{"Channels_Last": ",NWC,NHWC,NDHWC,", "CHANNELS_FIRST": ",NCW,NCHW,NCDHW,"} {
		layout, err := ParseLayout(name)
		var got []string
		for rank := 2; rank <= 6; rank++ {
			axes, _ := layout.Axes(rank)
			got = append(got, axes)
		}
		if err != nil || strings.Join(got, ",") != want {
			t.Errorf("%s: got %v (%v), want %s", name, got, err, want)
		}
	}
	if _, err := ParseLayout("NCHW"); err == nil {
		t.Error("NCHW passes as a layout")
	}
	if got := fmt.Sprint(ChannelsFirst.Shape(3, 8, 4, 5), ChannelsLast.Shape(3, 4, 5)); got != "(3, 8, 4, 5) (4, 5, 3)" {
		t.Errorf("the shapes are %s", got)
	}
}

func TestConvolutionLengthsCountThePlacesOfAWindow(t *testing.T) {
	for i := range 12 * 4 * 4 * 3 {
		input, window, stride, dilation := i%12+1, i/12%4+1, i/48%4+1, i/192+1
		overhang := (window - 1) * dilation
		for padding, padded := range map[Padding]int{Valid: input, Same: input + overhang, Full: input + 2*overhang} {
			places := 0
			for start := 0; start+overhang < padded; start += stride {
				places++
			}
			if got := ConvOutputLength(input, window, padding, stride, dilation); max(got, 0) != places {
				t.Errorf("%s, input %d, window %d, stride %d, dilation %d: got %d, want %d", padding, input, window, stride, dilation, got, places)
			}
		}
	}
}

func TestInputAndTransposedLengths(t *testing.T) {
	for padding, want := range map[Padding][]int{Valid: {11, 11, 15}, Same: {9, 10, 15}, Full: {7, 7, 12}} {
		got := []int{ConvInputLength(5, 3, padding, 2), DeconvOutputLength(5, 3, padding, 2), DeconvOutputLength(5, 2, padding, 3)}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", padding, got, want)
		}
	}
	if p, err := ParsePadding("SAME"); p != Same || err != nil {
		t.Errorf("SAME is %v (%v)", p, err)
	}
	if _, err := ParsePadding("full"); err == nil {
		t.Error("full passes as a padding")
	}
}

func TestSizesAreAnIntegerOrAPairThatFits(t *testing.T) {
	for text, want := range map[string]string{
		"7": "[7, 7]", "[2, 3]": "[2, 3]", "[1]": "an integer or", "[1, 2, 3]": "an integer or", "2.5": "an integer or",
		"0": "at least 1", "[4, -1]": "at least 1", "16385": "at most", "[4294967296, 4294967296]": "at most",
	} {
		var size Size
		if err := json.Unmarshal([]byte(text), &size); !strings.Contains(fmt.Sprint(size, err), want) {
			t.Errorf("%s: got %v (%v), want %s", text, size, err, want)
		}
	}
}

func TestSuggestNamesANearNameOrAll(t *testing.T) {
	known := []string{"batch_size", "seed", "center_crop"}
	for name, want := range map[string]string{
		"batchSize": `did you mean "batch_size"?`, "centre_crop": `did you mean "center_crop"?`, "random_seed": `did you mean "seed"?`,
		"x": "use one of batch_size, seed, center_crop",
	} {
		if got := Suggest(name, known); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

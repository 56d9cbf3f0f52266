package video

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/shardfeed/shardfeed/ops/sample"
	dt "github.com/shardfeed/shardfeed/shard/dataset/datasettest"
)

func TestFFmpegDiesWithItsParent(t *testing.T) {
	const rootVariable = "TEST_VIDEO_ROOT"
	if root := os.Getenv(rootVariable); root != "" {
		dt.Must(t, dt.Open(t, at(root)).EachFrame(t.Context(), 0, 0, func(_ int, d sample.Data) error {
			_, err := fmt.Println(strings.TrimSpace(string(d.Tensor.Bytes)))
			return err
		}))
		return
	}
	// Its one frame is its process id. It then writes nothing, so no broken pipe can end it.
	pretend(t, `printf 'P6\n4 1\n255\n%12d' $$; exec sleep 120`)
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), rootVariable+"="+dt.Tree(t, "x.mp4"))
	out, err := parent.StdoutPipe()
	dt.Must(t, err)
	dt.Must(t, parent.Start())
	pid, _ := bufio.NewReader(out).ReadString('\n')
	running := func() bool {
		stat, err := os.ReadFile("/proc/" + strings.TrimSpace(pid) + "/status")
		return err == nil && !strings.Contains(string(stat), "zombie")
	}
	dt.Equal(t, "running at first", running(), true)
	dt.Must(t, parent.Process.Kill())
	_ = parent.Wait()
	for deadline := time.Now().Add(time.Minute); running(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it outlived its parent")
		}
	}
}

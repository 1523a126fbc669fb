//go:build unix

package main

import (
	"image"
	_ "image/jpeg"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/weirtest"
)

func TestPicturesExampleThroughABurstAndACrash(t *testing.T) {
	t.Parallel()
	const trickle, burst = 3, 40
	example := filepath.Join(weirtest.Root(t), "examples/pictures")
	c := weirtest.NewCluster(t, 3, "--cpu", "0.3")
	inbox := filepath.Join(c.Dir, "inbox")
	draw := func(count int) {
		t.Helper()
		if drawn := weirtest.RunProgram(t, "go", example, "run", "./camera", "-dir", inbox, "-width", "320", "-count", strconv.Itoa(count)); drawn.Status != 0 {
			t.Fatal(drawn.Stderr)
		}
	}
	c.Append("app.yaml", weirtest.Contents(filepath.Join(example, "app.yaml")))
	weirtest.Check(t, os.Symlink(filepath.Join(example, "thumbnail"), filepath.Join(c.Dir, "thumbnail")))
	c.Run("h1", "deploy", "app.yaml")
	draw(trickle)
	c.Append("inbox/broken.png", "no picture")
	app := c.Await("h1", "thumbnails", "the first pictures", func(a status.App) bool { return a.Written == trickle && a.Rejected == 1 })
	if was := app.RecentRejected[0]; was.Source != filepath.Join(inbox, "broken.png") || !strings.Contains(was.Reason, "not a picture") {
		t.Errorf("set aside %+v", was)
	}

	draw(burst)
	c.Await("h1", "thumbnails", "several hosts at work", func(a status.App) bool { return a.Written > trickle && len(a.Stages[0].Hosts) > 1 })
	c.Hosts["h1"].Kill()
	draw(trickle)
	c.StartHost("h1")
	const all = trickle + burst + trickle
	var thumbnails []string
	c.Await("h1", "thumbnails", "every thumbnail", func(a status.App) bool {
		thumbnails, _ = filepath.Glob(filepath.Join(c.Dir, "thumbnails/*.jpg"))
		return a.Read == all+1 && a.Held == 0 && len(thumbnails) >= all
	})
	for _, path := range thumbnails {
		small, large := picture(t, path), picture(t, filepath.Join(inbox, filepath.Base(path)))
		r, g, b, _ := small.At(80, 60).RGBA()
		wantR, wantG, wantB, _ := large.At(160, 120).RGBA()
		if off := max(r, wantR) - min(r, wantR) + max(g, wantG) - min(g, wantG) + max(b, wantB) - min(b, wantB); off > 0x1800 || small.Bounds() != image.Rect(0, 0, 160, 120) {
			t.Errorf("%s is %v, and its centre is off by %#x", path, small.Bounds(), off)
		}
	}
}

func picture(t *testing.T, path string) image.Image {
	t.Helper()
	decoded, _, err := image.Decode(strings.NewReader(weirtest.Contents(path)))
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return decoded
}

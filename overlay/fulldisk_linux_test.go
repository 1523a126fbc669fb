package overlay_test

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/overlay"
)

// A limit on the size of files stands in for the full disk. It binds a whole process, so the test runs in a child.
func TestAFullDiskIsReportedAndOutlived(t *testing.T) {
	t.Parallel()
	const inChild = "WEIR_TEST_FULL_DISK"
	if os.Getenv(inChild) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1")
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return
	}
	var roomy syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
	limit := func(size uint64) {
		check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: roomy.Max}))
	}
	defer limit(roomy.Cur)
	full := syscall.EFBIG.Error()
	c := onDisk(t)

	limit(5000)
	_, err := c.try(c.config("h1"))
	wantError(t, err, nil, full)
	limit(roomy.Cur)
	h := c.start("h1")
	c.propose(h, "before")

	limit(0)
	_, err = overlay.PutBlob(c.ctx, h.Node, []byte("blob"))
	wantError(t, err, nil, full)
	_, err = h.Propose(c.ctx, []byte("refused"))
	wantError(t, err, nil, full)
	limit(roomy.Cur)
	eventually(t, "the host leads again", func() bool { return h.Leader() == "h1" })
	eventually(t, "a command goes through", func() bool {
		_, err := h.Propose(c.ctx, []byte("after"))
		return err == nil
	})

	limit(0)
	_, err = h.Propose(c.ctx, []byte("refused"))
	wantError(t, err, nil, full)
	check(t, h.Close())
	_, err = c.try(c.config("h1"))
	wantError(t, err, nil, full)
	limit(roomy.Cur)
	c.agree([]*host{c.start("h1")}, "before", "after")
	for _, path := range files(t, c.dir("h1")) {
		if strings.HasSuffix(path, ".tmp") {
			t.Errorf("%s was left behind", path)
		}
	}
}

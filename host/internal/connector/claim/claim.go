// Package claim keeps a file to one writer among hosts that share it, even if an earlier writer
// is frozen or cut off and does not know that it was replaced. It relies on no clock.
//
// A board is a hidden folder beside the file. It has one folder for each application, named after the epoch that may
// write, and a later epoch takes over by renaming that. The earlier one then finds nothing under the paths that it
// knows. If it still has the file open, a copy takes the file's place, and what it writes goes nowhere.
package claim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/filelock"
)

// closing is how long an earlier writer gets to close the file by itself.
const closing = 300 * time.Millisecond

// Journal names the file, in a claim's folder, that is of no use to another application.
const Journal = "journal"

// ErrTaken says that another epoch of the application has the file.
var ErrTaken = errors.New("another host writes it for this application")

// Writer is an epoch of an application. The zero Writer needs no claim.
type Writer struct {
	// Owner tells applications apart. It has no dash.
	Owner string `json:"owner"`
	Epoch uint64 `json:"epoch"`
}

// Claim is a writer's right to a file. A nil Claim always holds.
type Claim struct {
	Writer
	disk  allow.FS
	board string
	// Inherited says that the application has had the file before.
	Inherited bool
}

// Beside returns the board of a file.
func Beside(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".weir")
}

// Within returns the board of a flow's folder, which stands for the files that only its host writes.
func Within(dir string) string { return filepath.Join(dir, "claim") }

// Take claims a board, with what earlier epochs kept there. It returns nil for the zero Writer.
func Take(disk allow.FS, board string, w Writer) (*Claim, error) {
	if w == (Writer{}) {
		return nil, nil
	}
	c := &Claim{Writer: w, disk: disk, board: board}
	if err := disk.MkdirAll(board, 0o777); err != nil {
		return nil, err
	}
	epochs := list(disk, board)[w.Owner]
	c.Inherited = len(epochs) > 0
	switch {
	case !c.Inherited:
		if err := disk.Mkdir(c.Dir(), 0o777); err != nil {
			return nil, err
		}
	case slices.Max(epochs) < w.Epoch:
		if err := disk.Rename(dirOf(board, w.Owner, slices.Max(epochs)), c.Dir()); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrTaken, err)
		}
	}
	if err := c.Check(); err != nil {
		return nil, err
	}
	for _, epoch := range list(disk, board)[w.Owner] {
		if epoch < w.Epoch {
			_ = disk.RemoveAll(dirOf(board, w.Owner, epoch)) // Its writer made it again, after it was replaced.
		}
	}
	disk.SyncDir(board)
	return c, nil
}

// list returns the epochs of each owner.
func list(disk allow.FS, board string) map[string][]uint64 {
	epochs := map[string][]uint64{}
	entries, _ := disk.ReadDir(board) // A board that is not there has none.
	for _, entry := range entries {
		owner, digits, _ := strings.Cut(entry.Name(), "-")
		if epoch, err := strconv.ParseUint(digits, 10, 64); err == nil {
			epochs[owner] = append(epochs[owner], epoch)
		}
	}
	return epochs
}

func dirOf(board, owner string, epoch uint64) string {
	return filepath.Join(board, fmt.Sprintf("%s-%d", owner, epoch))
}

// Dirs returns the folder of each claim that holds.
func Dirs(disk allow.FS, board string) (dirs []string) {
	for owner, epochs := range list(disk, board) {
		dirs = append(dirs, dirOf(board, owner, slices.Max(epochs)))
	}
	return dirs
}

// Dir is where the writer keeps what the next one needs.
func (c *Claim) Dir() string { return dirOf(c.board, c.Owner, c.Epoch) }

// Check returns [ErrTaken] if a later epoch has claimed the board.
func Check(disk allow.FS, board string, w Writer) error {
	if w != (Writer{}) && slices.ContainsFunc(list(disk, board)[w.Owner], func(epoch uint64) bool { return epoch > w.Epoch }) {
		return fmt.Errorf("%w, as %s says", ErrTaken, board)
	}
	return nil
}

// Check returns [ErrTaken] once the claim no longer holds.
func (c *Claim) Check() error {
	if c == nil {
		return nil
	}
	return Check(c.disk, c.board, c.Writer)
}

// Open opens and locks a file. seized says that an earlier epoch still had it, and was left with a file that has no name.
func (c *Claim) Open(ctx context.Context, disk allow.FS, path string, flag int, perm fs.FileMode) (file *os.File, seized bool, err error) {
	if c != nil && c.Inherited {
		brief, cancel := context.WithTimeout(ctx, closing)
		defer cancel()
		file, err = c.openLocked(brief, disk, path, flag, perm)
		if !errors.Is(err, context.DeadlineExceeded) {
			return file, false, err
		}
		if err := c.Replace(path); err != nil {
			return nil, false, err
		}
		seized = true
	}
	file, err = c.openLocked(ctx, disk, path, flag, perm)
	if err == nil && c != nil && !c.Inherited {
		c.dropOthers()
	}
	return file, seized, err
}

// dropOthers deletes the claims of applications that wrote the file before, unless they hold files that are yet to be shown.
func (c *Claim) dropOthers() {
	for _, dir := range Dirs(c.disk, c.board) {
		if dir != c.Dir() {
			_ = c.disk.Remove(filepath.Join(dir, Journal))
			_ = c.disk.Remove(dir)
		}
	}
}

func (c *Claim) openLocked(ctx context.Context, disk allow.FS, path string, flag int, perm fs.FileMode) (*os.File, error) {
	file, err := disk.OpenFile(path, flag, perm)
	if err != nil {
		return nil, err
	}
	err = filelock.Lock(ctx, file)
	if taken := c.Check(); taken != nil {
		err = taken
	}
	if err != nil {
		_ = file.Close() // Nothing was written.
		return nil, err
	}
	return file, nil
}

// Replace puts a copy in a file's place. The copy is made in the claim's folder, so a writer that is replaced meanwhile cannot finish.
func (c *Claim) Replace(path string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	spare := filepath.Join(c.Dir(), fmt.Sprint("copy-", c.Epoch))
	if err := copyFile(c.disk, path, spare); err != nil {
		_ = c.disk.Remove(spare)
		return errors.Join(c.Check(), err)
	}
	if err := c.disk.Rename(spare, path); err != nil {
		return fmt.Errorf("%w: %w", ErrTaken, err)
	}
	c.disk.SyncDir(filepath.Dir(path))
	return nil
}

func copyFile(disk allow.FS, from, to string) error {
	in, err := disk.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := disk.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_ = out.Chmod(info.Mode().Perm()) // Not every file system has permissions.
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Sync(), out.Close())
}

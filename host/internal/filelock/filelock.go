// Package filelock keeps a file to one user at a time, in any process.
package filelock

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/weir/weir/internal/sleep"
)

// patience is how long Lock waits for a holder that may be closing, and pause how long between two tries.
const patience, pause = time.Second, 10 * time.Millisecond

// ErrHeld says that another has the lock.
var ErrHeld = errors.New("the file is locked")

// Lock holds a file until it is closed. Where there are no locks, nobody holds one.
func Lock(ctx context.Context, file *os.File) error {
	for deadline := time.Now().Add(patience); heldByAnother(file); {
		if time.Now().After(deadline) {
			return ErrHeld
		}
		if err := sleep.For(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

// Try is Lock for a caller that can do without, and does not wait.
func Try(file *os.File) { heldByAnother(file) }

package mesh

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/weir/weir/overlay/internal/fault"
	"github.com/weir/weir/overlay/internal/tasks"
)

// busyPause is the longest wait before a refused connection is tried again.
const busyPause = 100 * time.Millisecond

// quic-go refuses connections while 32 wait to be accepted, as when a whole lab starts at
// once. It does so after the handshake, but before any handler has seen the connection.
var errBusy = fmt.Errorf("%w: the host takes no more connections just now", fault.ErrUnreachable)

func refused(err error) bool {
	closed, ok := errors.AsType[*quic.TransportError](err)
	return ok && closed.Remote && closed.ErrorCode == quic.ConnectionRefused
}

// whileBusy repeats an attempt for as long as a dial may take.
func whileBusy[T any](ctx context.Context, attempt func() (T, error)) (T, error) {
	for began := time.Now(); ; {
		result, err := attempt()
		if !errors.Is(err, errBusy) || time.Since(began) > dialTimeout || ctx.Err() != nil {
			return result, err
		}
		tasks.Pause(ctx, rand.N(busyPause), nil)
	}
}

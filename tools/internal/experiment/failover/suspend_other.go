//go:build !unix

package failover

import (
	"errors"
	"os"
	"time"
)

func suspend(*os.Process, time.Duration) error { return errors.ErrUnsupported }

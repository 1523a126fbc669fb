package host

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/overlay"
)

// MaxLocalHosts bounds the hosts of one process.
const MaxLocalHosts = 256

// Local is a cluster in this process, whose hosts talk QUIC over loopback.
type Local struct {
	// Client manages the cluster through its first host.
	*Client
	Hosts []*Host
}

// StartLocal starts n hosts named h1, h2 and so on, among which the machine's
// cores are shared out. configure, unless it is nil, may change each one's Config.
func StartLocal(ctx context.Context, n int, configure func(index int, config *Config)) (*Local, error) {
	if n < 1 || n > MaxLocalHosts {
		return nil, fmt.Errorf("a process runs from 1 to %d hosts, not %d", MaxLocalHosts, n)
	}
	local, token := &Local{}, overlay.NewToken()
	for i := range n {
		config := Config{Name: fmt.Sprint("h", i+1), Token: token, CPU: float64(runtime.NumCPU()) / float64(n)}
		if i > 0 {
			config.Join = []string{local.Hosts[0].Addr()}
		}
		if configure != nil {
			configure(i, &config)
		}
		h, err := Start(ctx, config)
		if err != nil {
			return nil, errors.Join(err, local.Close())
		}
		local.Hosts = append(local.Hosts, h)
	}
	local.Client = local.Hosts[0].Client()
	for _, h := range local.Hosts {
		for len(catalog.Alive(h.node)) < n {
			if err := sleep.For(ctx, time.Millisecond); err != nil {
				return nil, errors.Join(err, local.Close())
			}
		}
	}
	return local, nil
}

// Close stops every host at once.
func (l *Local) Close() error {
	errs := make([]error, len(l.Hosts))
	var closing sync.WaitGroup
	for i, h := range l.Hosts {
		closing.Go(func() { errs[i] = h.Close() })
	}
	closing.Wait()
	return errors.Join(errs...)
}

package host

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/overlay"
)

// headStart is how long an address is waited for before the next is tried beside it.
const headStart = 500 * time.Millisecond

// DialAny connects to the first of the addresses that answers.
func DialAny(ctx context.Context, addresses []string, token overlay.Token) (*Client, error) {
	if len(addresses) == 0 {
		return nil, errors.New("no address to dial")
	}
	type attempt struct {
		client *Client
		err    error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan attempt)
	var failures []error
	for started := 0; len(failures) < len(addresses); {
		var next <-chan time.Time
		if started < len(addresses) {
			go func(address string) {
				client, err := Dial(ctx, address, token)
				answers <- attempt{client, err}
			}(addresses[started])
			started++
			next = time.After(headStart)
		}
		select {
		case <-next:
		case answer := <-answers:
			if answer.err != nil {
				failures = append(failures, answer.err)
				continue
			}
			go func() {
				for range started - len(failures) - 1 {
					if late := <-answers; late.err == nil {
						_ = late.client.Close()
					}
				}
			}()
			return answer.client, nil
		}
	}
	return nil, errors.Join(failures...)
}

package overlay_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/overlay"
)

func TestAUserDoesWhatTheGateAllowsUntilExpelled(t *testing.T) {
	t.Parallel()
	type who struct{}
	c := inMemory(t)
	mia, err := overlay.ParseToken(c.token.NewUser().Text())
	check(t, err)
	var known sync.Map
	known.Store(mia.Key(), "mia")
	waiting := make(chan struct{})
	c.prepare = func(n *overlay.Node) {
		n.AdmitUsers(func(ctx context.Context, key, name string) (context.Context, error) {
			user, is := known.Load(key)
			switch {
			case !is:
				return nil, overlay.ErrWrongToken
			case name == "private":
				return nil, errors.New("not for users")
			}
			return context.WithValue(ctx, who{}, user), nil
		})
		overlay.Handle(n, "who", func(ctx context.Context, _ int) (string, error) { return fmt.Sprint(ctx.Value(who{})), nil })
		overlay.Handle(n, "private", func(context.Context, []byte) (int, error) { return 0, nil })
		overlay.Handle(n, "wait", func(ctx context.Context, _ int) (int, error) {
			close(waiting)
			<-ctx.Done()
			return 0, nil
		})
	}
	h := c.start("a")
	client, err := overlay.Dial(c.ctx, h.Addr(), mia)
	check(t, err)
	defer client.Close()
	if name, err := overlay.Call[int, string](c.ctx, client, "", "who", 0); name != "mia" || client.Name() != "a" {
		t.Errorf("%s takes mia for %q (%v)", client.Name(), name, err)
	}
	_, err = overlay.PutBlob(c.ctx, client, []byte("mine"))
	check(t, err)
	if _, err = overlay.Call[[]byte, int](c.ctx, client, "", "private", make([]byte, 8<<20)); err == nil || !strings.Contains(err.Error(), "not for users") {
		t.Errorf("a large call that is refused gives %v", err)
	}
	for _, method := range []string{"overlay.propose", "overlay.join", "overlay.forget", "overlay.blob.get"} {
		_, err = overlay.Call[int, int](c.ctx, client, "", method, 0)
		wantError(t, err, overlay.ErrWrongToken, "is for hosts")
	}

	ended := make(chan error)
	go func() {
		_, err := overlay.Call[int, int](c.ctx, client, "", "wait", 0)
		ended <- err
	}()
	<-waiting
	known.Clear()
	h.Expel(mia.Key())
	wantError(t, <-ended, overlay.ErrWrongToken, "removed")
	for _, token := range []overlay.Token{mia, mia.NewUser(), overlay.NewToken().NewUser()} {
		_, err = overlay.Dial(c.ctx, h.Addr(), token)
		wantError(t, err, overlay.ErrWrongToken, "")
	}
}

func TestAUsersTokenStartsNoHost(t *testing.T) {
	t.Parallel()
	c := inMemory(t)
	config := c.config("a")
	config.Token = c.token.NewUser()
	if _, err := c.try(config); err == nil || !strings.Contains(err.Error(), "cannot start a host") {
		t.Errorf("got %v", err)
	}
	if text := config.Token.Text(); c.token.Key() != "" || strings.Contains(fmt.Sprintf("%#v", config), text[20:]) {
		t.Error("the cluster's token has a key, or fmt shows a user's")
	}
}

package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/cluster/access"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
)

// freshFor is how long a host goes by its own list of users, after it has tried to bring that up to date.
const freshFor = 5 * time.Second

// door is what a host keeps about the users that come to it.
type door struct {
	// checking is held while the catalog is brought up to date, which was last tried at checked.
	checking sync.Mutex
	checked  time.Time

	mu sync.Mutex
	// inside has the keys that were let in.
	inside map[string]bool
}

// admit is the overlay's gate: every call and stream of a user passes it.
func (s *Server) admit(ctx context.Context, key, name string) (context.Context, error) {
	s.refreshUsers(ctx)
	s.door.mu.Lock()
	defer s.door.mu.Unlock()
	caller, err := s.callerOf(key)
	if err != nil {
		return nil, err
	}
	s.door.inside[key] = true
	return access.With(ctx, caller), caller.May(name)
}

// refreshUsers keeps a host that was away from admitting a user who was removed, or refusing a new one.
func (s *Server) refreshUsers(ctx context.Context) {
	s.door.checking.Lock()
	defer s.door.checking.Unlock()
	if time.Since(s.door.checked) >= freshFor {
		s.tryCatchUp(context.WithoutCancel(ctx))
		s.door.checked = time.Now()
	}
}

func (s *Server) callerOf(key string) (access.Caller, error) {
	caller, known := s.Catalog.State().Caller(key)
	if !known {
		return caller, fmt.Errorf("%w: its user was removed, or never added", overlay.ErrWrongToken)
	}
	return caller, nil
}

func (s *Server) identify(ctx context.Context, key string) (access.Caller, error) {
	s.refreshUsers(ctx)
	return s.callerOf(key)
}

func (s *Server) owner(ctx context.Context, app string) (string, error) {
	d, err := s.app(ctx, app)
	if err != nil {
		return "", err
	}
	return d.Owner, nil
}

// ExpelRemoved ends the connections of those who are no longer users.
func (s *Server) ExpelRemoved() {
	s.door.mu.Lock()
	defer s.door.mu.Unlock()
	for key := range s.door.inside {
		if _, known := s.Catalog.State().Caller(key); !known {
			delete(s.door.inside, key)
			s.Node.Expel(key)
		}
	}
}

// subject is a request that names an application or a service.
type subject interface{ Subject() string }

// checkOwner applies the rest of a method's rule, which needs the request.
func (s *Server) checkOwner(ctx context.Context, method string, request any) error {
	caller, kind := access.From(ctx), access.Table[method].Owned
	if kind == "" || caller.Role == status.Admin {
		return nil
	}
	name, named := request.(string)
	if about, is := request.(subject); is {
		name = about.Subject()
	} else if !named {
		return fmt.Errorf("%w: %s does not say what it is about", access.ErrDenied, method)
	}
	if _, exists := s.Catalog.State().Owner(kind, name); !exists {
		s.tryCatchUp(ctx)
	}
	return s.Catalog.State().MayTouch(caller, kind, name)
}

func (s *Server) addUser(ctx context.Context, user catalog.User) (None, error) {
	if err := spec.CheckName("the user's name", user.Name); err != nil {
		return None{}, err
	}
	if err := access.CheckRole(user.Role); err != nil {
		return None{}, err
	}
	user.Added = time.Now().UTC()
	return None{}, s.changeUsers(ctx, catalog.Command{AddUser: &user})
}

// changeUsers returns once the change holds on every host that answers.
func (s *Server) changeUsers(ctx context.Context, command catalog.Command) error {
	index, err := catalog.Propose(ctx, s.Node, command)
	if err == nil {
		askAlive(ctx, s, hostExpel, index)
	}
	return err
}

func (s *Server) users(ctx context.Context, _ None) ([]status.User, error) {
	s.tryCatchUp(ctx)
	state, users := s.Catalog.State(), []status.User{}
	for _, name := range slices.Sorted(maps.Keys(state.Users)) {
		users = append(users, describeUser(state, state.Users[name]))
	}
	return users, nil
}

func describeUser(state *catalog.State, user catalog.User) status.User {
	described := status.User{Name: user.Name, Role: user.Role, Added: user.Added, Apps: []string{}, Services: []string{}}
	for _, name := range slices.Sorted(maps.Keys(state.Apps)) {
		if state.Apps[name].Owner == user.Name {
			described.Apps = append(described.Apps, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(state.Services)) {
		if state.Services[name].Owner == user.Name {
			described.Services = append(described.Services, name)
		}
	}
	return described
}

func (s *Server) removeUser(ctx context.Context, name string) (status.User, error) {
	if err := s.catchUp(ctx); err != nil {
		return status.User{}, err
	}
	state := s.Catalog.State()
	user, exists := state.Users[name]
	switch {
	case !exists:
		return status.User{}, unknown("user", name, slices.Sorted(maps.Keys(state.Users)))
	case name == access.From(ctx).Name:
		return status.User{}, fmt.Errorf("you are %s; another admin, or the cluster's token, can remove you", name)
	}
	return describeUser(state, user), s.changeUsers(ctx, catalog.Command{RemoveUser: name})
}

func (s *Server) expelOwn(ctx context.Context, index uint64) (None, error) {
	err := s.reach(ctx, index)
	s.ExpelRemoved()
	return None{}, err
}

// reach waits until this host's catalog has the change with an index.
func (s *Server) reach(ctx context.Context, index uint64) error {
	return poll(ctx, func() bool { return s.Catalog.State().Index >= index })
}

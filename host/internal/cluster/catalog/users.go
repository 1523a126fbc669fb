package catalog

import (
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/cluster/access"
	"github.com/weir/weir/host/status"
)

// User is someone with a token of their own.
type User struct {
	Name string      `json:"name"`
	Role status.Role `json:"role"`
	// Key is the token's public half.
	Key   string    `json:"key"`
	Added time.Time `json:"added"`
}

// Caller returns the user whose token has a key.
func (s *State) Caller(key string) (_ access.Caller, found bool) {
	for _, user := range s.Users {
		if user.Key == key {
			return access.Caller{Name: user.Name, Role: user.Role}, true
		}
	}
	return access.Caller{}, false
}

func (s *State) addUser(user User) error {
	for name := range s.Users {
		// On some systems their folders would be one.
		if strings.EqualFold(name, user.Name) {
			return fmt.Errorf("there is already a user %s; remove that one first", name)
		}
	}
	s.Users[user.Name] = user
	// An admin who is added again in a lesser role must not keep an admin's powers through an application.
	for name, d := range s.Apps {
		if d.Owner == user.Name && !d.Confined && user.Role != status.Admin {
			d = new(*d)
			d.Owner = ""
			s.Apps[name] = d
		}
	}
	return nil
}

// Owner returns whose an application or a service is.
func (s *State) Owner(kind access.Kind, name string) (owner string, exists bool) {
	if kind == access.Service {
		service, exists := s.Services[name]
		return service.Owner, exists
	}
	if d := s.Apps[name]; d != nil {
		return d.Owner, true
	}
	return "", false
}

// MayTouch refuses what exists and is not the caller's.
func (s *State) MayTouch(caller access.Caller, kind access.Kind, name string) error {
	if owner, exists := s.Owner(kind, name); exists {
		return caller.MayTouch(kind, name, owner)
	}
	return nil
}

// permits checks again what the host that was asked has checked, since users and owners may have changed meanwhile.
func (s *State) permits(c Command) error {
	if c.By == "" {
		return nil
	}
	user, exists := s.Users[c.By]
	caller := access.Caller{Name: user.Name, Role: user.Role}
	switch {
	case !exists:
		return fmt.Errorf("the user %s was removed", c.By)
	case c.Deploy != nil:
		return s.MayTouch(caller, access.App, c.Deploy.Name)
	case c.Pause != nil:
		return s.MayTouch(caller, access.App, c.Pause.App)
	case c.Register != nil:
		return s.MayTouch(caller, access.Service, c.Register.Name)
	case c.Unregister != nil:
		return s.MayTouch(caller, access.Service, c.Unregister.Name)
	}
	return s.MayTouch(caller, access.App, c.Remove)
}

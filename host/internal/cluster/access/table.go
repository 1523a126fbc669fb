package access

import (
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
)

// Kind is a kind of thing that has an owner.
type Kind string

// The things that have owners.
const (
	App     Kind = "application"
	Service Kind = "service"
)

// Rule says who may use a method or a route.
type Rule struct {
	Least status.Role
	// Owned, if set, is what the request names. If that exists, only its owner and the admins may go on.
	Owned Kind
	// Visitors may use it too. Being on the host's machine, they are no less than its users.
	Visitors bool
}

// The rules.
var (
	Look          = Rule{Least: status.View, Visitors: true}
	ReadApp       = Rule{Least: status.View, Owned: App}
	Work          = Rule{Least: status.Deploy}
	ChangeApp     = Rule{Least: status.Deploy, Owned: App}
	ChangeService = Rule{Least: status.Deploy, Owned: Service}
	Administer    = Rule{Least: status.Admin}
)

// Table has every method, stream and route of the dashboard that a user can reach. Whatever it lacks is for hosts alone.
var Table = map[string]Rule{
	overlay.Dialling:    Look,
	overlay.PuttingBlob: Work,

	"admin.status/1":   Look,
	"admin.services/1": Look,
	"admin.versions/1": Look,
	"admin.problem/1":  Look,

	"admin.wait/1":    ReadApp,
	"admin.logs/1":    ReadApp,
	"admin.tail/1":    ReadApp,
	"admin.state/1":   ReadApp,
	"admin.get/1":     ReadApp,
	"admin.history/1": ReadApp,
	"admin.leaves/1":  ReadApp,

	"admin.deploy/1": ChangeApp,
	"admin.pause/1":  ChangeApp,
	"admin.stop/1":   ChangeApp,
	"admin.remove/1": ChangeApp,

	"admin.register/1":   ChangeService,
	"admin.unregister/1": ChangeService,
	"admin.run/1":        Work,
	"host.profile/1":     Work,

	"admin.drain/1":       Administer,
	"admin.forget/1":      Administer,
	"admin.users/1":       Administer,
	"admin.add-user/1":    Administer,
	"admin.remove-user/1": Administer,
	"admin.owner/1":       Administer,
	"admin.identify/1":    Administer,

	"GET /":             Look,
	"GET /metrics":      Look,
	"GET /api/status":   Look,
	"GET /api/view":     Look,
	"GET /api/services": Look,
	"GET /api/region":   Look,
	"GET /api/logs":     ReadApp,
	"GET /api/tail":     ReadApp,
	"GET /debug/":       {Least: status.Admin, Visitors: true},
}

// Package admin answers the calls by which a cluster is managed. Any host takes any of them.
package admin

import (
	"context"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/cluster/access"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
	"github.com/weir/weir/planner"
)

// Method is the name of a call, which ends in its version, and its types.
type Method[Req, Resp any] string

// Call runs the method on a host.
func (m Method[Req, Resp]) Call(ctx context.Context, caller overlay.Caller, host string, req Req) (Resp, error) {
	return overlay.Call[Req, Resp](ctx, caller, host, string(m), req)
}

// handle serves the method to those whom its row in the table of access allows.
func (m Method[Req, Resp]) handle(s *Server, handler func(context.Context, Req) (Resp, error)) {
	overlay.Handle(s.Node, string(m), func(ctx context.Context, req Req) (none Resp, _ error) {
		if err := s.checkOwner(ctx, string(m), req); err != nil {
			return none, err
		}
		return handler(ctx, req)
	})
}

// None is the request or response of a method that needs none.
type None struct{}

// The methods that clients call.
const (
	Register Method[Registration, status.Service]  = "admin.register/1"
	Services Method[None, status.Services]         = "admin.services/1"
	Deploy   Method[DeployRequest, Applied]        = "admin.deploy/1"
	Status   Method[None, status.Report]           = "admin.status/1"
	Logs     Method[LogsRequest, []status.LogLine] = "admin.logs/1"
	Stop     Method[string, None]                  = "admin.stop/1"
	Wait     Method[string, None]                  = "admin.wait/1"
	Remove   Method[Removal, None]                 = "admin.remove/1"
	Leaves   Method[string, []string]              = "admin.leaves/1"
	Drain    Method[DrainRequest, []string]        = "admin.drain/1"
	Forget   Method[string, None]                  = "admin.forget/1"
	Problem  Method[None, *planner.Problem]        = "admin.problem/1"
)

// The methods for users, versions and revisions.
const (
	AddUser    Method[catalog.User, None]            = "admin.add-user/1"
	RemoveUser Method[string, status.User]           = "admin.remove-user/1"
	Users      Method[None, []status.User]           = "admin.users/1"
	Identify   Method[string, access.Caller]         = "admin.identify/1"
	Owner      Method[string, string]                = "admin.owner/1"
	Versions   Method[None, []status.ServiceVersion] = "admin.versions/1"
	Unregister Method[Unregistration, None]          = "admin.unregister/1"
	History    Method[string, []status.Revision]     = "admin.history/1"
	Get        Method[GetRequest, File]              = "admin.get/1"
	Pause      Method[PauseRequest, None]            = "admin.pause/1"

	hostExpel Method[uint64, None]  = "host.expel/1"
	hostPause Method[awaited, None] = "host.pause/1"
)

// The methods by which hosts ask each other for their own part.
const (
	hostStatus  Method[None, hostReport]               = "host.status/1"
	appStatus   Method[string, hostReport]             = "host.app/1"
	hostCosts   Method[None, []profiler.Entry]         = "host.costs/2"
	hostLogs    Method[LogsRequest, []status.LogLine]  = "host.logs/1"
	hostInputs  Method[*deployment.Deployment, string] = "host.inputs/1"
	hostStop    Method[string, None]                   = "host.stop/1"
	hostAwait   Method[awaited, None]                  = "host.await/1"
	hostDrain   Method[DrainRequest, []string]         = "host.drain/1"
	hostHolds   Method[draining, holdings]             = "host.holds/1"
	hostProblem Method[None, *planner.Problem]         = "host.problem/1"
)

// Registration names a module that is already stored as a blob.
type Registration struct {
	Name   string `json:"name"`
	Module string `json:"module"`
}

// DeployRequest holds a deployment whose modules, but for registered ones, are stored as blobs.
type DeployRequest struct {
	Deployment   *deployment.Deployment `json:"deployment"`
	DiscardState bool                   `json:"discard_state"`
	Restart      bool                   `json:"restart"`
	// Folders lists where the application may keep its state if the host has no data folder, best first.
	Folders []string `json:"folders,omitempty"`
}

// Deployed is "started", "changed" or "unchanged".
type Deployed string

// Applied is the answer to Deploy. Changes and Notes are for people.
type Applied struct {
	Outcome  Deployed `json:"outcome"`
	Revision int      `json:"revision"`
	Changes  []string `json:"changes,omitempty"`
	Notes    []string `json:"notes,omitempty"`
}

// Unregistration names a version of a service, or all of them with 0.
type Unregistration struct {
	Name    string `json:"name"`
	Version int    `json:"version"`
}

// GetRequest names a revision, or the latest with 0. Earlier passes over those that do the same as the latest.
type GetRequest struct {
	App      string `json:"app"`
	Revision int    `json:"revision"`
	Earlier  bool   `json:"earlier"`
}

// File is a revision as YAML.
type File struct {
	Revision int    `json:"revision"`
	Text     []byte `json:"text"`
}

// PauseRequest pauses or resumes an application.
type PauseRequest struct {
	App    string `json:"app"`
	Paused bool   `json:"paused"`
}

// LogsRequest asks for an application's lines after a time.
type LogsRequest struct {
	App   string    `json:"app"`
	After time.Time `json:"after"`
}

// Removal removes an application, without waiting for it to drain if Force is set.
type Removal struct {
	App   string `json:"app"`
	Force bool   `json:"force"`
}

// DrainRequest moves work off a host or, with Undo, lets it take work again.
type DrainRequest struct {
	Host string `json:"host"`
	Undo bool   `json:"undo"`
}

// Subject names the service whose owner may ask.
func (r Registration) Subject() string { return r.Name }

// Subject names the service whose owner may ask.
func (r Unregistration) Subject() string { return r.Name }

// Subject names the application whose owner may ask.
func (r DeployRequest) Subject() string {
	if r.Deployment == nil {
		return ""
	}
	return r.Deployment.Name
}

// Subject names the application whose owner may ask.
func (r GetRequest) Subject() string { return r.App }

// Subject names the application whose owner may ask.
func (r PauseRequest) Subject() string { return r.App }

// Subject names the application whose owner may ask.
func (r LogsRequest) Subject() string { return r.App }

// Subject names the application whose owner may ask.
func (r Removal) Subject() string { return r.App }

type hostReport struct {
	Time  time.Time     `json:"time"`
	Host  status.Host   `json:"host"`
	Flows []flow.Report `json:"flows"`
	Plan  *status.Plan  `json:"plan"`
}

// awaited is a revision of an application, and whether to wait for its end rather than its start.
type awaited struct {
	App      string `json:"app"`
	Revision uint64 `json:"revision"`
	End      bool   `json:"end"`
	// Index is one that the host's catalog must have reached too.
	Index uint64 `json:"index,omitempty"`
}

type draining struct {
	Host        string `json:"host"`
	Incarnation uint64 `json:"incarnation"`
}

type holdings struct {
	Moving bool     `json:"moving"`
	Pinned []string `json:"pinned"`
}

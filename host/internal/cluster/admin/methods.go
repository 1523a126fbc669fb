// Package admin answers the calls by which a cluster is managed. Any host takes any of them.
package admin

import (
	"context"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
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

func (m Method[Req, Resp]) handle(node *overlay.Node, handler func(context.Context, Req) (Resp, error)) {
	overlay.Handle(node, string(m), handler)
}

// None is the request or response of a method that needs none.
type None struct{}

// The methods that clients call.
const (
	Register Method[Registration, status.Service]  = "admin.register/1"
	Services Method[None, status.Services]         = "admin.services/1"
	Deploy   Method[DeployRequest, Deployed]       = "admin.deploy/1"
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

// The methods by which hosts ask each other for their own part.
const (
	hostStatus  Method[None, hostReport]              = "host.status/1"
	appStatus   Method[string, hostReport]            = "host.app/1"
	hostCosts   Method[None, []profiler.Entry]        = "host.costs/2"
	hostLogs    Method[LogsRequest, []status.LogLine] = "host.logs/1"
	hostInputs  Method[[]deployment.Source, string]   = "host.inputs/1"
	hostStop    Method[string, None]                  = "host.stop/1"
	hostAwait   Method[awaited, None]                 = "host.await/1"
	hostDrain   Method[DrainRequest, []string]        = "host.drain/1"
	hostHolds   Method[draining, holdings]            = "host.holds/1"
	hostProblem Method[None, *planner.Problem]        = "host.problem/1"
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
}

type draining struct {
	Host        string `json:"host"`
	Incarnation uint64 `json:"incarnation"`
}

type holdings struct {
	Moving bool     `json:"moving"`
	Pinned []string `json:"pinned"`
}

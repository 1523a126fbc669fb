package fit

import (
	"fmt"
	"time"

	"github.com/weir/weir/internal/feasible"
)

// version changes with the meaning of any message. Hosts refuse other versions.
const version = 1

const (
	methodAnnounce = "fit.announce"
	methodSurvey   = "fit.survey"
	methodPass     = "fit.pass"
	methodShares   = "fit.shares"
)

const (
	// ErrorBound is tighter than the planner's default, because measured costs add errors of their own.
	ErrorBound = 0.02
	// tableSize keeps a table under 100 KB on the wire.
	tableSize = 4096
	// pricePasses bounds a round's trips along the chain when tableSize is too small.
	pricePasses = 100
	// maxApps and maxRouteStages bound one ingress's announcement to one host:
	// its applications, and the stages of all their routes.
	maxApps, maxRouteStages = 1024, 1 << 15
	// maxChain bounds the hosts that a query may name.
	maxChain = 1024
	// minDrift is the least change in a rate or cost that is announced before the next heartbeat.
	minDrift = 0.02
	// maxDrift is the most change that waits for the heartbeat, however idle the host.
	maxDrift = 1.0
)

// timing holds the protocol's intervals, so that tests can shorten them.
type timing struct {
	// tick is how often an ingress looks for changes, and under overload renews the shares.
	tick time.Duration
	// heartbeat is how often it repeats an announcement that has not changed.
	heartbeat time.Duration
	// call bounds one call, and pass one trip along a chain.
	call, pass time.Duration
	// lease is how long shares keep a later-named ingress from running its own round.
	lease time.Duration
	// silence is how long a host's demands and limits count after it was last heard.
	silence time.Duration
	// expiry is how long shares are used if nobody renews them. It outlasts
	// silence, so that they bridge the loss of a host.
	expiry time.Duration
}

var liveTiming = timing{
	tick: 250 * time.Millisecond, heartbeat: time.Second,
	call: time.Second, pass: 3 * time.Second,
	lease: 2500 * time.Millisecond, silence: 4 * time.Second, expiry: 8 * time.Second,
}

// header starts every request.
type header struct {
	Version int
	// Ingress is the host on whose behalf the request is made.
	Ingress string
}

func (h header) check() error {
	if h.Version != version {
		return fmt.Errorf("%s speaks FIT version %d, and this host version %d", h.Ingress, h.Version, version)
	}
	return nil
}

// announcement replaces all that an ingress asks of one host.
type announcement struct {
	header
	Demands []Demand
}

// status answers an announcement.
type status struct {
	Overloaded bool
	// Slack is the fraction by which all of the host's load could grow, up to maxDrift.
	Slack float64
}

// surveyRequest opens a round. The host answers its passes from the loads that it has now.
type surveyRequest struct {
	header
	Round uint64
}

// surveyReply is empty unless the host is overloaded.
type surveyReply struct {
	Survey *feasible.Survey `json:",omitempty"`
	// Revision differs whenever the host's loads do.
	Revision uint64  `json:",omitempty"`
	Riders   []rider `json:",omitempty"`
}

// rider is an application that passes through a host.
type rider struct {
	App, Ingress string
	// Hosts lists all the hosts that it uses.
	Hosts []string
	// Outputs is 0 for an application that is never shed.
	Outputs int
}

// passRequest carries a query downstream. Its reply carries the table upstream.
type passRequest struct {
	header
	Round uint64
	// Downstream lists the hosts after the receiver.
	Downstream []string
	Query      *feasible.Query
}

// sharesRequest gives an ingress the outcome for its applications.
type sharesRequest struct {
	header
	Apps map[string]share
}

type share struct {
	Keep []float64
	// Error is proven for the application's group.
	Error float64
}

type none struct{}

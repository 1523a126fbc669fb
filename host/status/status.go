// Package status holds what a cluster says about itself. In JSON, times are
// seconds, rates are per second and sizes are bytes.
package status

import "time"

// Version is the version of the JSON shapes in this package.
const Version = 1

// Report is the state of a cluster.
type Report struct {
	Version int    `json:"version"`
	Hosts   []Host `json:"hosts"`
	Apps    []App  `json:"apps"`
	// Plan is nil while there is no leader or nothing to plan.
	Plan *Plan `json:"plan,omitempty"`
}

// App returns the application of that name.
func (r Report) App(name string) (App, bool) {
	for _, app := range r.Apps {
		if app.Name == name {
			return app, true
		}
	}
	return App{}, false
}

// Host is one member of the cluster.
type Host struct {
	Name     string `json:"name"`
	Alive    bool   `json:"alive"`
	Addr     string `json:"addr"`
	Leader   bool   `json:"leader"`
	Voter    bool   `json:"voter"`
	Draining bool   `json:"draining"`
	// CPU is the cores lent, Available those that the machine really gives, and Load those in use.
	CPU       float64 `json:"cpu"`
	Available float64 `json:"available"`
	Load      float64 `json:"load"`
	// CPUSeconds is all the CPU charged so far.
	CPUSeconds float64 `json:"cpu_seconds"`
	// Net is the bandwidth lent each way, or 0 for no limit.
	Net float64 `json:"net,omitempty"`
	// Services is what the host offers. Empty means everything.
	Services []string `json:"services,omitempty"`
	// Sent and Received count the bytes of batches, acknowledgements and snapshots.
	Sent     int64 `json:"sent"`
	Received int64 `json:"received"`
	// HopCPUPerByte and HopCPUPerMessage are what each end of a hop was measured to cost.
	HopCPUPerByte    float64 `json:"hop_cpu_per_byte"`
	HopCPUPerMessage float64 `json:"hop_cpu_per_message"`
}

// State is how far an application is.
type State string

// The states of an application.
const (
	Running State = "running"
	Done    State = "done"
	Failed  State = "failed"
)

// App is one application. A record that was sent again counts once.
type App struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Health is decided by the host that reports. Unless that is ok, Cause names the stage, connector or host.
	Health Health `json:"health"`
	Cause  string `json:"cause,omitempty"`
	// Heard is set if the ingress does not answer: the rest is what it said then.
	Heard time.Time `json:"heard,omitzero"`
	// Owner is the user who deployed it, or "" for the cluster's token.
	Owner string `json:"owner,omitempty"`
	// Paused says that it was told to read nothing until it is resumed.
	Paused bool `json:"paused,omitempty"`
	// Copies counts the hosts that have its last checkpoint. With 1 it does not outlive that host's disk.
	Copies int `json:"copies,omitempty"`
	// Standbys are those of them, besides the ingress, that could take over. Stays says why the ingress cannot move, if so.
	Standbys []string `json:"standbys,omitempty"`
	Stays    string   `json:"stays,omitempty"`
	// Error says why the application failed, and Waiting what a running one is held up by.
	Error   string `json:"error,omitempty"`
	Waiting string `json:"waiting,omitempty"`
	// Starting says that hosts are still being prepared.
	Starting bool `json:"starting,omitempty"`
	// Stopped says that the application is done because it was told to stop, not because its input ended.
	Stopped bool `json:"stopped,omitempty"`
	// Ingress lists the host of each shard.
	Ingress []string `json:"ingress"`
	// Revision rises with each change that has taken effect. It is the number in the application's history.
	Revision uint64 `json:"revision"`

	Read     int64 `json:"read"`
	Shed     int64 `json:"shed"`
	Rejected int64 `json:"rejected"`
	Written  int64 `json:"written"`
	// Missed counts the records that overran a paced source's buffer.
	Missed int64 `json:"missed"`
	// Lost counts the records that a broker deleted before they were read. They are not in Read.
	Lost int64 `json:"lost"`
	// ShedAtSplits counts the records kept for some branches but not for others.
	ShedAtSplits int64 `json:"shed_at_splits"`
	// Held counts the records queued or in flight, and Checkpointed those read before the last checkpoint.
	Held         int64 `json:"held"`
	Checkpointed int64 `json:"checkpointed"`
	// Resent counts the batches sent more than once, Refused those that a host
	// had no room for, and Recoveries the returns to a checkpoint.
	Refused    int64 `json:"refused"`
	Resent     int64 `json:"resent"`
	Recoveries int64 `json:"recoveries"`
	// RejectedFile is where the ingress's host keeps the records set aside.
	RejectedFile string `json:"rejected_file,omitempty"`
	// StateDir is where a host with no data folder keeps the checkpoint of a broker's or an HTTP source's application.
	StateDir string `json:"state_dir,omitempty"`
	// RecentRejected holds the latest of them, shortened.
	RecentRejected []Rejection `json:"recent_rejected,omitempty"`

	// Rate is the records a second that were read in the last five seconds. Offered is how fast
	// they arrive just now, which is more if a paced source has fallen behind its schedule.
	Rate    float64 `json:"rate"`
	Offered float64 `json:"offered"`
	Recent  Recent  `json:"recent"`
	// Lag is how long live input waits or, if stalled, how long nothing has been delivered.
	// Backlog counts the records known to wait at the sources.
	Lag     float64 `json:"lag"`
	Backlog int64   `json:"backlog"`
	// Progress is the fraction of a finite input read, or 0 if unknown.
	Progress float64 `json:"progress"`
	// Target is the latency target of an application that may shed, and Shedding whether it does now.
	Target   float64 `json:"target,omitempty"`
	Shedding bool    `json:"shedding"`
	// SheddingProtected says that the protected records alone do not fit, so that some of them are shed too.
	SheddingProtected bool `json:"shedding_protected,omitempty"`

	Latency Latency `json:"latency"`
	Input   Input   `json:"input"`
	Stages  []Stage `json:"stages"`
	Sinks   []Sink  `json:"sinks"`
}

// Latency is the time from ingress to sink, over the Count records delivered since the start.
type Latency struct {
	Mean  float64 `json:"mean"`
	P50   float64 `json:"p50"`
	P99   float64 `json:"p99"`
	Count int64   `json:"count"`
	// Buckets are cumulative.
	Buckets []Bucket `json:"buckets,omitempty"`
}

// Bucket counts the records delivered Within that time.
type Bucket struct {
	Within float64 `json:"within"`
	Count  int64   `json:"count"`
}

// Stage is one stage of an application. Stages are listed depth first.
type Stage struct {
	Service string `json:"service"`
	// Parent is the index of the stage that feeds this one, or -1 for the source.
	Parent   int   `json:"parent"`
	In       int64 `json:"in"`
	Out      int64 `json:"out"`
	Rejected int64 `json:"rejected"`
	Late     int64 `json:"late"`
	// CPU is all the stage's CPU divided by In. CPUPerBatch is the part that a batch costs even when empty.
	CPU         float64 `json:"cpu"`
	CPUPerBatch float64 `json:"cpu_per_batch"`
	Selectivity float64 `json:"selectivity"`
	// Bytes is the mean size of an output record.
	Bytes float64 `json:"bytes"`
	// Hosts gives the input records that each host took, and Shares the fraction that it is planned to take.
	Hosts  map[string]int64   `json:"hosts"`
	Shares map[string]float64 `json:"shares,omitempty"`
	// Home is where a stateful stage lives.
	Home string `json:"home,omitempty"`
	// Keyed is nil unless the stage is keyed.
	Keyed *Keyed `json:"keyed,omitempty"`
	// Window is nil unless one is open that closes by event time.
	Window *Window `json:"window,omitempty"`
	Activity
}

// Sink is one output of an application.
type Sink struct {
	To      string `json:"to"`
	Host    string `json:"host"`
	Parent  int    `json:"parent"`
	Written int64  `json:"written"`
	Activity
}

// Rejection is a record set aside: one line of a rejected-records file.
type Rejection struct {
	Version int `json:"version"`
	// Stage is the service that refused the record, or "source" or "sink".
	Stage string `json:"stage"`
	// Source, Unit and Position say where the record, or the one it came from, was read.
	Source   string `json:"source,omitempty"`
	Unit     string `json:"unit,omitempty"`
	Position int64  `json:"position"`
	Reason   string `json:"reason"`
	// Record holds the bytes if they are UTF-8, and RecordBase64 if they are not.
	// In a report Record then has them too, with U+FFFD for each fault.
	Record       string `json:"record"`
	RecordBase64 []byte `json:"record_base64,omitempty"`
	Stack        string `json:"stack,omitempty"`
	// Size is that of the whole record, if a report has only its start.
	Size int `json:"size,omitempty"`
}

// Plan describes the plan in force.
type Plan struct {
	// Headroom is how far all rates could grow at once when the plan was made. It is negative in overload.
	Headroom   float64 `json:"headroom"`
	Bottleneck string  `json:"bottleneck,omitempty"`
	// Replans holds the latest changes of plan, oldest first, and Count says how many this leader has made.
	Replans []Replan `json:"replans"`
	Count   int64    `json:"count"`
}

// Replan is one change of plan.
type Replan struct {
	Time   time.Time `json:"time"`
	Cause  string    `json:"cause"`
	Method string    `json:"method"`
	// Reaction is the time from the start of the cause to the decision.
	Reaction float64 `json:"reaction"`
	Headroom float64 `json:"headroom"`
}

// LogLine is one line of an application's log.
type LogLine struct {
	Time  time.Time `json:"time"`
	Level string    `json:"level"`
	Text  string    `json:"text"`
}

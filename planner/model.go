// Package planner decides where records go and whose records are shed. It does
// no I/O, reads no clock and starts no goroutine, so live hosts and the
// simulator run the same code. Times are seconds, rates are per second.
package planner

// Problem is a cluster and the applications that compete for it.
type Problem struct {
	Hosts []Host
	Apps  []App
	// Machines gives the cores of each machine that several hosts share.
	Machines map[string]float64
	// HopCPU is the CPU that a byte costs at each end when it changes host.
	HopCPU float64
}

// Host is what one host lends.
type Host struct {
	Name string
	// CPU is in cores.
	CPU float64
	// Net is in bytes a second, each way. 0 means unlimited.
	Net float64
	// Speed divides every CPU cost on this host. 0 means 1.
	Speed float64
	// Machine is a key of Problem.Machines, or empty.
	Machine string
	// Count, if above 1, says that CPU and Net are the sums of so many equal hosts.
	Count int
}

// App is a tree of stages fed at one rate.
type App struct {
	Name string
	// Rate is the records a second that arrive.
	Rate float64
	// Host is where records enter. If empty they enter anywhere for free.
	Host string
	// Bytes is the size of an arriving record.
	Bytes float64
	// CPU is what Host spends to read a record in a full batch, whether or not it is then shed.
	CPU float64
	// BatchCPU is what it spends on a batch, whatever its size. CPU includes a record's part of that.
	BatchCPU float64
	// HopCPU is what each end of a hop spends on a batch, whatever its size.
	HopCPU float64
	// A batch has Batch input records, or those of Linger if that is above 0 and they are fewer. It has at least one.
	Batch, Linger float64
	// Stages are listed depth first. Those with no child are the outputs.
	Stages []Stage
	// Lossless applications are never shed and are served first.
	Lossless bool
	// MinShare is the least fraction of the input kept for each output, capacity allowing.
	MinShare float64
}

// Ingress is the Parent of a stage that reads the application's input.
const Ingress = -1

// Stage is one use of a service.
type Stage struct {
	Name string
	// Parent is the index of the stage that feeds this one, or Ingress.
	Parent int
	// CPU is the cost of an input record in a full batch.
	CPU float64
	// BatchCPU is the cost of a batch, whatever its size. CPU includes a record's part of that.
	BatchCPU float64
	// Serial says that the stage takes one batch at a time, and so uses at most one core.
	Serial bool
	// Keyed is nil unless the stage's state is divided among hosts by key.
	Keyed *Keyed `json:",omitempty"`
	// Selectivity is output records per input record.
	Selectivity float64
	// Bytes is the size of an output record.
	Bytes float64
	// Hosts are where the stage may run. Nil means anywhere.
	Hosts []string
	// Worth is, for an output, the score of one input record of the application kept for it.
	Worth float64
}

// Keyed describes a stage that has a home, which divides each batch by key among the holders and joins their
// outputs. A route names a holder for it. Each holder, and the home's own work, uses at most one core.
type Keyed struct {
	Home string
	// CPU is what Home spends on an input record.
	CPU float64
	// State is the bytes of all keys, and Room the most that one host may hold. 0 means no limit.
	State, Room float64
	// Hot is the share of the records that one host must take, since they have one key.
	Hot float64
}

// Route names a host for each stage, and the fraction of the input that goes this way.
type Route struct {
	Hosts []string `json:"hosts"`
	Share float64  `json:"share"`
}

// Plan routes every application.
type Plan struct {
	// Headroom is how far all rates can grow at once. It is negative in overload.
	Headroom float64
	// Gap is 0 for an exact plan. A large cluster's is proven to reach within this fraction of the best.
	Gap float64
	// Apps is in the order of Problem.Apps.
	Apps []AppPlan
}

// AppPlan is one application's part of a Plan.
type AppPlan struct {
	Name string
	// Rate is the rate planned for, and PlannedRate the rate that Routes can carry.
	Rate, PlannedRate float64
	// Routes have shares that sum to 1, even when PlannedRate is 0.
	Routes []Route
	// Keep is, for each output, the fraction of the input kept for it. Nil means all.
	Keep []float64
}

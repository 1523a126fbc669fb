package status

// Service is a module that stages can name, and what it was measured to cost.
type Service struct {
	Name string `json:"name"`
	// Version is set in the answer to a registration.
	Version  int    `json:"version,omitempty"`
	Hash     string `json:"hash,omitempty"`
	Stateful bool   `json:"stateful"`
	// Keyed says that hosts share it by key. Home, CPUHome, State, Room and Hot are then those of a scenario.
	Keyed   bool    `json:"keyed,omitempty"`
	Home    string  `json:"home,omitempty"`
	CPUHome float64 `json:"cpu_home,omitempty"`
	State   float64 `json:"state,omitempty"`
	Room    float64 `json:"room,omitempty"`
	Hot     float64 `json:"hot,omitempty"`
	Cost
	// BytesIn is the size of an input record. If their sizes differ enough to tell, one of
	// n bytes costs CPUBase + n × CPUPerByte, and Fit is the R² of that line.
	BytesIn    float64 `json:"bytes_in,omitempty"`
	CPUBase    float64 `json:"cpu_base,omitempty"`
	CPUPerByte float64 `json:"cpu_per_byte,omitempty"`
	Fit        float64 `json:"fit,omitempty"`
	// Apps are those that run the module with this config. Each further config in use is a service of its own, as in spin-2.
	Apps []string `json:"apps,omitempty"`
	// Hosts gives the cost on each host that has run the service.
	Hosts map[string]Cost `json:"hosts,omitempty"`
}

// Cost is a measurement over a number of Records. CPU is that of a record in a full batch, whatever size they were.
type Cost struct {
	CPU         float64 `json:"cpu"`
	CPUPerBatch float64 `json:"cpu_per_batch"`
	Selectivity float64 `json:"selectivity"`
	Bytes       float64 `json:"bytes"`
	Records     int64   `json:"records"`
}

// Services is a cluster's cost table. With its hosts and applications it is also a scenario for weir plan.
type Services struct {
	Version  int            `json:"version"`
	Hosts    []ScenarioHost `json:"hosts"`
	Services []Service      `json:"services"`
	Apps     []ScenarioApp  `json:"apps"`
	// HopCPUPerByte is what each end of a hop spends on a byte.
	HopCPUPerByte float64 `json:"hop_cpu_per_byte,omitempty"`
	// Machines gives the cores of each machine whose hosts lend more than it has.
	Machines map[string]float64 `json:"machines,omitempty"`
}

// ScenarioHost is what a live host lends.
type ScenarioHost struct {
	Name     string   `json:"name"`
	CPU      float64  `json:"cpu"`
	Net      float64  `json:"net,omitempty"`
	Services []string `json:"services,omitzero"`
	Speed    float64  `json:"speed,omitempty"`
	Machine  string   `json:"machine,omitempty"`
}

// ScenarioApp is an application, or one of its shards, at its recent rate.
type ScenarioApp struct {
	Name string  `json:"name"`
	Rate float64 `json:"rate"`
	Host string  `json:"host,omitempty"`
	// Bytes is the size of an arriving record, and CPU what it takes to read.
	Bytes float64 `json:"bytes,omitempty"`
	CPU   float64 `json:"cpu,omitempty"`
	// Batch is the records in a full batch, and HopCPU what each end of a hop spends on one.
	Batch  float64 `json:"batch,omitempty"`
	HopCPU float64 `json:"hop_cpu,omitempty"`
	ScenarioBranch
}

// ScenarioBranch is a run of stages.
type ScenarioBranch struct {
	Weight float64         `json:"weight"`
	Stages []ScenarioStage `json:"stages"`
	Sink   *ScenarioSink   `json:"sink,omitempty"`
}

// ScenarioSink is where a branch's records are written, and the CPU that each takes.
type ScenarioSink struct {
	Host string  `json:"host"`
	CPU  float64 `json:"cpu"`
}

// ScenarioStage is a service or a split.
type ScenarioStage struct {
	Service string           `json:"service,omitempty"`
	Split   []ScenarioBranch `json:"split,omitempty"`
}

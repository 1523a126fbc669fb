package status

// Service is a module that stages can name, and what it was measured to cost.
type Service struct {
	Name     string `json:"name"`
	Hash     string `json:"hash,omitempty"`
	Stateful bool   `json:"stateful"`
	Cost
	// Hosts gives the cost on each host that has run the service.
	Hosts map[string]Cost `json:"hosts,omitempty"`
}

// Cost is a measurement over a number of Records.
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
}

// ScenarioHost is what a live host lends.
type ScenarioHost struct {
	Name     string   `json:"name"`
	CPU      float64  `json:"cpu"`
	Net      float64  `json:"net,omitempty"`
	Services []string `json:"services,omitzero"`
}

// ScenarioApp is a running application at its recent rate.
type ScenarioApp struct {
	Name string  `json:"name"`
	Rate float64 `json:"rate"`
	Host string  `json:"host,omitempty"`
	ScenarioBranch
}

// ScenarioBranch is a run of stages.
type ScenarioBranch struct {
	Weight float64         `json:"weight"`
	Stages []ScenarioStage `json:"stages"`
}

// ScenarioStage is a service or a split.
type ScenarioStage struct {
	Service string           `json:"service,omitempty"`
	Split   []ScenarioBranch `json:"split,omitempty"`
}

package dashboard

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir/host/status"
)

func (s *Server) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// collector reads the local hosts at each scrape, so a removed application leaves no series behind.
type collector struct{ server *Server }

// Describe sends nothing, which tells the registry that the series come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	watched := c.server.cluster.Load()
	if watched == nil {
		return
	}
	for _, h := range watched.local {
		own, series := h.OwnCounters(), series{out: out}.with("host", h.Name())
		series.gauge("host_sees_leader", "Whether the host knows of a leader.", one(h.Leader() != ""))
		series.host(own.Hosts[0])
		if own.Plan != nil {
			series.gauge("plan_headroom_ratio", "How far all rates could grow when the plan was made. Negative in overload.", own.Plan.Headroom)
			series.counter("replans_total", "Plans made by this leader.", own.Plan.Count)
		}
		for _, app := range own.Apps {
			series.with("app", app.Name).app(app)
		}
	}
}

// series sends metrics that share their labels.
type series struct {
	out    chan<- prometheus.Metric
	labels []string
	values []string
}

func (s series) host(h status.Host) {
	s.gauge("host_leader", "Whether the host leads.", one(h.Leader))
	s.gauge("host_draining", "Whether the host is handing its work over.", one(h.Draining))
	s.gauge("host_cpu_lent_cores", "CPU that the host lends.", h.CPU)
	s.gauge("host_cpu_available_cores", "CPU that the machine really gives the host.", h.Available)
	s.send(prometheus.CounterValue, "host_cpu_seconds_total", "CPU charged against what the host lends.", h.CPUSeconds)
	s.counter("host_sent_bytes_total", "Batches and acknowledgements sent to other hosts.", h.Sent)
	s.counter("host_received_bytes_total", "Batches and acknowledgements received from other hosts.", h.Received)
}

func (s series) app(app status.App) {
	for _, state := range []status.State{status.Running, status.Done, status.Failed} {
		s.with("state", string(state)).gauge("app_state", "Whether the application is in this state.", one(app.State == state))
	}
	for _, health := range status.Healths() {
		s.with("health", string(health)).gauge("app_health", "Whether the application has this health.", one(app.Health == health))
	}
	s.gauge("app_waiting", "Whether a host, source or sink holds the application up.", one(app.Waiting != ""))
	if len(app.Input.From) == 0 {
		return // Its host is down.
	}
	s.gauge("app_lag_seconds", "How long live input waits or, if stalled, how long nothing has been delivered.", app.Lag)
	s.gauge("app_backlog_records", "Records known to wait at the sources.", float64(app.Backlog))
	s.gauge("app_copies", "Hosts that have the last checkpoint.", float64(app.Copies))
	s.gauge("app_shedding", "Whether the application is shedding.", one(app.Shedding))
	s.gauge("app_held_records", "Records queued or in flight.", float64(app.Held))
	s.counter("app_read_records_total", "Records read from the sources.", app.Read)
	s.counter("app_written_records_total", "Records written to the sinks.", app.Written)
	s.counter("app_shed_records_total", "Records shed at the ingress.", app.Shed)
	s.counter("app_split_shed_records_total", "Records kept for some branches but not for others.", app.ShedAtSplits)
	s.counter("app_missed_records_total", "Records that overran a paced source's buffer.", app.Missed)
	s.counter("app_lost_records_total", "Records that a broker deleted before they were read.", app.Lost)
	s.counter("app_rejected_records_total", "Records set aside anywhere.", app.Rejected)
	s.counter("app_resent_batches_total", "Batches sent more than once.", app.Resent)
	s.counter("app_refused_batches_total", "Batches that a host had no room for.", app.Refused)
	s.counter("app_recoveries_total", "Returns to a checkpoint.", app.Recoveries)
	if app.Target > 0 {
		s.gauge("app_latency_target_seconds", "The mean latency that shedding holds.", app.Target)
	}
	buckets := map[float64]uint64{}
	for _, bucket := range app.Latency.Buckets {
		buckets[bucket.Within] = uint64(bucket.Count)
	}
	s.out <- prometheus.MustNewConstHistogram(s.describe("app_latency_seconds", "Time of a record from ingress to sink."),
		uint64(app.Latency.Count), totalLatency(app.Latency), buckets, s.values...)
	for i, stage := range app.Stages {
		s.with("stage", strconv.Itoa(i+1)).with("service", stage.Service).stage(stage)
	}
}

func (s series) stage(stage status.Stage) {
	s.counter("stage_in_records_total", "Records that the stage took, on any host.", stage.In)
	s.counter("stage_out_records_total", "Records that the stage emitted.", stage.Out)
	s.counter("stage_rejected_records_total", "Records that the stage set aside.", stage.Rejected)
	s.counter("stage_late_records_total", "Records that came after their window had closed.", stage.Late)
	s.send(prometheus.CounterValue, "stage_cpu_seconds_total", "CPU that the stage's records cost.", stage.CPU*float64(stage.In))
	if k := stage.Keyed; k != nil {
		s.gauge("stage_keys", "Keys that have state.", float64(k.Keys))
		s.gauge("stage_state_bytes", "The size of that state.", float64(k.Bytes))
		s.counter("stage_moves_total", "Moves of keyed state between hosts.", k.Moves)
	}
}

func (s series) with(label, value string) series {
	return series{s.out, slices.Concat(s.labels, []string{label}), slices.Concat(s.values, []string{strings.ToValidUTF8(value, "?")})}
}

func (s series) describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("weir_"+name, help, s.labels, nil)
}

func (s series) send(kind prometheus.ValueType, name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(s.describe(name, help), kind, value, s.values...)
}

func (s series) gauge(name, help string, value float64) {
	s.send(prometheus.GaugeValue, name, help, value)
}

func (s series) counter(name, help string, value int64) {
	s.send(prometheus.CounterValue, name, help, float64(value))
}

func one(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

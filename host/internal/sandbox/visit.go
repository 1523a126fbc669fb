package sandbox

import "github.com/weir/weir/host/internal/flow/message"

// Tell adds to a visit what was set aside, logged or late.
func (r Result) Tell(visit *message.Visit) {
	visit.Late += int(r.Header.Late)
	for _, rejected := range r.Rejected {
		visit.Rejected = append(visit.Rejected, message.Rejected(rejected))
	}
	for _, line := range r.Logs {
		visit.Logs = append(visit.Logs, message.Log(line))
	}
}

// Hear adds what a visit says was set aside or logged.
func (r *Result) Hear(visit message.Visit) {
	for _, rejected := range visit.Rejected {
		r.Rejected = append(r.Rejected, Rejected(rejected))
	}
	for _, line := range visit.Logs {
		r.Logs = append(r.Logs, Log(line))
	}
}

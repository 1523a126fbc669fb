package host

import "github.com/weir/weir/host/internal/flow/message"

// receiver hands each message to the ingress or the worker that it is for.
type receiver Host

func (r *receiver) Receive(from string, m message.Message) {
	switch m := m.(type) {
	case *message.Batch:
		r.worker.Accept(from, m)
	case *message.Order:
		r.worker.Order(from, m)
	case *message.Answer:
		r.worker.Answer(m)
	case *message.Ack:
		r.post(m.Flow, from, m)
	case *message.Notice:
		r.worker.Notice(m)
		r.post(m.Flow, from, m)
	}
}

func (r *receiver) post(flow, from string, m message.Message) {
	if f := r.supervisor.Flow(flow); f != nil {
		f.Post(from, m)
	}
}

func (r *receiver) Broken(peer string) {
	r.worker.Broken(peer)
	for _, f := range r.supervisor.Flows("") {
		f.Post(r.node.Name(), &message.Notice{Topic: message.Broken, Log: message.Log{Text: peer}})
	}
}

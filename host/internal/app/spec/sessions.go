package spec

import (
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/connector/mqtt"
)

// Session is an MQTT session that Weir named. The name follows from the topics that it began with.
type Session struct {
	URL      string `json:"url"`
	ClientID string `json:"client_id"`
}

// Sessions returns those in which brokers gather d's messages.
func Sessions(d *deployment.Deployment) (sessions []Session) {
	for _, stored := range d.Sources {
		source, _ := SourceOf(stored) // Complete has read it.
		if source.MQTT != nil && mqtt.IsDefaultSession(d.Name, source.MQTT.Session(d.Name)) {
			sessions = append(sessions, Session{source.MQTT.URL, source.MQTT.Session(d.Name)})
		}
	}
	return sessions
}

// KeepSessions gives each source whose topics have changed an earlier session that no other goes on with, so that its queue is read.
func KeepSessions(d *deployment.Deployment, earlier []Session) {
	own := Sessions(d)
	free := slices.DeleteFunc(slices.Clone(earlier), func(s Session) bool { return slices.Contains(own, s) })
	for i, stored := range d.Sources {
		source, _ := SourceOf(stored)
		o := source.MQTT
		if o == nil || o.ClientID != "" || slices.Contains(earlier, Session{o.URL, o.Session(d.Name)}) {
			continue
		}
		if j := slices.IndexFunc(free, func(s Session) bool { return s.URL == o.URL }); j >= 0 {
			o.ClientID = free[j].ClientID
			d.Sources[i] = source.stored()
			free = slices.Delete(free, j, j+1)
		}
	}
}

package catalog

import (
	"encoding/json"

	"github.com/weir/weir/overlay"
)

// Offer is what a host lends. It travels with the membership, not in the log.
type Offer struct {
	CPU float64 `json:"cpu"`
	Net float64 `json:"net,omitempty"`
	// Services is empty if the host offers all.
	Services []string `json:"services,omitempty"`
	// Machine is the same for hosts that share the Cores of one machine.
	Machine string `json:"machine"`
	Cores   int    `json:"cores"`
}

// Meta encodes the offer for the overlay.
func (o Offer) Meta() ([]byte, error) { return json.Marshal(o) }

// Member is a host and its offer.
type Member struct {
	overlay.Member
	Offer
}

// Members returns the cluster's hosts. One that has not been heard of since a restart offers no CPU.
func Members(node *overlay.Node) []Member {
	var members []Member
	for _, m := range node.Members() {
		member := Member{Member: m}
		if json.Unmarshal(m.Meta, &member.Offer) != nil {
			member.Offer = Offer{}
		}
		members = append(members, member)
	}
	return members
}

// Alive returns the names of the hosts that are thought to be running, in order.
func Alive(node *overlay.Node) (names []string) {
	for _, m := range node.Members() {
		if m.Alive {
			names = append(names, m.Name)
		}
	}
	return names
}

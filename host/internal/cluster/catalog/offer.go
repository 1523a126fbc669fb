package catalog

import (
	"encoding/json"
	"sync"

	"github.com/weir/weir/overlay"
)

// Offer is what a host lends. It travels with the membership, not in the log.
type Offer struct {
	CPU float64 `json:"cpu"`
	Net float64 `json:"net,omitempty"`
	// Services is empty if the host offers all. It is shared: do not change it.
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
		members = append(members, Member{Member: m, Offer: readOffer(m.Meta)})
	}
	return members
}

// offers has each distinct offer by its encoding, since hosts look at all the members several times a second.
var offers = struct {
	sync.Mutex
	read map[string]Offer
}{read: map[string]Offer{}}

const rememberedOffers = 4096

func readOffer(meta []byte) Offer {
	offers.Lock()
	defer offers.Unlock()
	offer, known := offers.read[string(meta)]
	if !known {
		if json.Unmarshal(meta, &offer) != nil {
			offer = Offer{}
		}
		if len(offers.read) >= rememberedOffers {
			clear(offers.read)
		}
		offers.read[string(meta)] = offer
	}
	return offer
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

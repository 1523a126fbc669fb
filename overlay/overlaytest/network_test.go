package overlaytest_test

import (
	"net"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/overlay/overlaytest"
)

const last = 255

// exchange sends 100 numbered packets through faults, and returns those that arrive.
func exchange(t *testing.T, seed uint64, faults func(n *overlaytest.Network, from string)) ([]byte, overlaytest.Counters) {
	t.Helper()
	network := overlaytest.NewNetwork(seed)
	var ends [2]net.PacketConn
	for i := range ends {
		conn, err := network.Listen("")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		ends[i] = conn
	}
	faults(network, ends[0].LocalAddr().String())
	for i := range byte(100) {
		_, _ = ends[0].WriteTo([]byte{i}, ends[1].LocalAddr())
	}
	network.Heal()
	network.SetLoss(0)
	_, _ = ends[0].WriteTo([]byte{last}, ends[1].LocalAddr())
	_ = ends[1].SetDeadline(time.Now().Add(time.Minute))
	var got []byte
	for packet := make([]byte, 1); ; got = append(got, packet[0]) {
		if _, _, err := ends[1].ReadFrom(packet); err != nil {
			t.Fatal(err)
		} else if packet[0] == last {
			return got, network.Counters()
		}
	}
}

func TestTheSeedDecidesWhatIsLost(t *testing.T) {
	lossy := func(n *overlaytest.Network, _ string) {
		n.SetLoss(0.3)
		n.SetDelay(time.Millisecond)
	}
	first, counters := exchange(t, 1, lossy)
	again, _ := exchange(t, 1, lossy)
	other, _ := exchange(t, 2, lossy)
	if !slices.Equal(first, again) || slices.Equal(first, other) || !slices.IsSorted(first) {
		t.Errorf("seed 1 gave %v and %v, seed 2 %v", first, again, other)
	}
	if arrived := uint64(len(first)); counters.Lost != 100-arrived || counters.Delayed != arrived+1 || counters.Sent != 101 {
		t.Errorf("%d arrived: %+v", arrived, counters)
	}
}

func TestAPartitionDropsEverythingUntilHealed(t *testing.T) {
	got, counters := exchange(t, 1, func(n *overlaytest.Network, from string) { n.Partition(from) })
	if len(got) > 0 || counters.Cut != 100 {
		t.Errorf("got %v: %+v", got, counters)
	}
}

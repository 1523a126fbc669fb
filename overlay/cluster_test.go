package overlay_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/overlay"
)

func TestProposalsFromEveryHostAreAppliedInOneOrder(t *testing.T) {
	t.Parallel()
	c := inMemory(t)
	hosts := c.form(6)
	var want []string
	for i, h := range hosts {
		want = append(want, h.Name())
		result, err := h.Propose(c.ctx, []byte(h.Name()))
		check(t, err)
		if string(result) != fmt.Sprintf("%s is number %d", h.Name(), i+1) || !slices.Equal(h.journal.all(), want) {
			t.Fatalf("%s got %q and has applied %q", h.Name(), result, h.journal.all())
		}
	}
	c.agree(hosts, want...)

	late := c.start("late", hosts[5].Addr())
	if !slices.Equal(late.journal.all(), want) {
		t.Fatalf("a host that has joined has applied %q", late.journal.all())
	}
	for i, m := range late.Members()[:len(hosts)] {
		if m.Addr != hosts[i].Addr() || string(m.Meta) != "about "+hosts[i].Name() {
			t.Errorf("member %d is %+v", i, m)
		}
	}
	_, err := late.Propose(c.ctx, make([]byte, overlay.MaxCommand+1))
	wantError(t, err, overlay.ErrTooLarge, "2 MiB")
}

func TestHostsJoinAtOnceAndLeaveNoGoroutineAtScale(t *testing.T) {
	before := runtime.NumGoroutine()
	c := inMemory(t)
	hosts := make([]*host, scaled(30, 10))
	hosts[0] = c.start("h0")
	var joining sync.WaitGroup
	for i := 1; i < len(hosts); i++ {
		config := c.config(fmt.Sprint("h", i), hosts[0].Addr())
		joining.Go(func() {
			var err error
			if hosts[i], err = c.try(config); err != nil {
				t.Error(err)
			}
		})
	}
	if joining.Wait(); t.Failed() {
		return
	}
	c.settled(hosts, 5)
	c.propose(hosts[len(hosts)-1], "hello")
	c.agree(hosts, "hello")
	for _, h := range hosts {
		check(t, h.Close())
	}
	eventually(t, "every goroutine has ended", func() bool { return runtime.NumGoroutine() <= before })
	_, err := hosts[3].Propose(c.ctx, nil)
	wantError(t, err, overlay.ErrClosed, "")
}

func TestACrashedLeaderIsReplacedAsLeaderAndAsVoter(t *testing.T) {
	t.Parallel()
	c := inMemory(t)
	leader, rest := c.split(c.form(4))
	check(t, leader.Close())
	c.settled(rest, 3)
	c.propose(rest[0], "after")
	eventually(t, "the living hold the votes", func() bool { return slices.Equal(rest[0].names(voter), rest[0].names(alive)) })

	wantError(t, rest[0].Forget(c.ctx, rest[1].Name()), overlay.ErrAlive, "stop it first")
	wantError(t, rest[0].Forget(c.ctx, "nobody"), overlay.ErrUnknownPeer, "nobody")
	check(t, rest[0].Forget(c.ctx, leader.Name()))
	if names := rest[0].names(anyone); len(names) != 3 {
		t.Fatalf("members after Forget: %v", names)
	}
}

func TestEachProposalIsAppliedOnceThroughLossDelayAndHandOvers(t *testing.T) {
	t.Parallel()
	c := inMemory(t)
	hosts := c.form(6)
	c.network.SetLoss(0.05)
	c.network.SetDelay(25 * time.Millisecond)
	proposer := hosts[slices.IndexFunc(hosts, func(h *host) bool { return !slices.Contains(hosts[0].names(voter), h.Name()) })]
	var want []string
	var proposing sync.WaitGroup
	for round := range 3 {
		for i := range 10 {
			command := fmt.Sprint(round, ".", i)
			want = append(want, command)
			proposing.Go(func() {
				if _, err := proposer.Propose(c.ctx, []byte(command)); err != nil {
					t.Error(err)
				}
			})
		}
		if leader, rest := c.split(hosts); leader != proposer {
			_ = leader.Leave(c.ctx) // on this network it may run out of time, which makes it a crash
			check(t, leader.Close())
			hosts = rest
		}
		proposing.Wait()
	}
	got := proposer.journal.all()
	c.agree(hosts, got...)
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("applied %v", got)
	}
	if counters := c.network.Counters(); counters.Lost == 0 || counters.Delayed == 0 {
		t.Fatalf("the faults did not fire: %+v", counters)
	}
}

func TestAProposalOutwaitsAStarvedQuorum(t *testing.T) {
	t.Parallel()
	c := inMemory(t)
	h := c.start("h1")
	h.journal.mu.Lock()
	time.AfterFunc(9*time.Second, h.journal.mu.Unlock) // longer than voters that are down are waited for
	c.propose(h, "slow")
	c.agree([]*host{h}, "slow")
}

func TestAPartitionHealsAfterBothSidesGaveUp(t *testing.T) {
	t.Parallel()
	c := inMemory(t)
	c.prepare = serveEcho
	hosts := c.form(5)
	leader, rest := c.split(hosts)
	minority, majority := []*host{leader, rest[0]}, rest[1:]
	c.network.Partition(leader.Addr(), rest[0].Addr())

	c.settled(majority, 3)
	c.propose(majority[0], "majority")
	eventually(t, "the minority is alone", func() bool { return len(leader.names(alive)) == 2 && leader.Leader() == "" })
	brief, cancel := context.WithTimeout(c.ctx, 50*time.Millisecond)
	defer cancel()
	_, err := leader.Propose(brief, []byte("minority"))
	wantError(t, err, overlay.ErrNoQuorum, "3 of the 5 voters must be up")
	c.echo(minority[0], minority[1], "no quorum needed")
	check(t, majority[0].Forget(c.ctx, rest[0].Name()))

	c.network.Heal()
	c.settled(hosts, 5)
	c.propose(leader, "healed")
	c.agree(hosts, "majority", "healed")
	if c.network.Counters().Cut == 0 {
		t.Fatal("the partition dropped nothing")
	}
}

func TestLeavingKeepsAQuorumDownToTheLastHost(t *testing.T) {
	t.Parallel()
	for _, order := range [][]int{{0, 1, 2, 3, 4}, {4, 3, 2, 1, 0}, {2, 0, 4, 1, 3}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			t.Parallel()
			c := onDisk(t)
			running := c.form(5)
			var stopped []*host
			var want []string
			for len(running) > 0 {
				leader, rest := c.split(running)
				want = append(want, leader.Name())
				c.propose(running[0], leader.Name())
				c.stop(leader)
				running, stopped = rest, append(stopped, leader)
			}
			for _, i := range order {
				running = append(running, c.restart(stopped[i]))
			}
			c.settled(running, 5)
			c.propose(running[0], "back")
			c.agree(running, append(want, "back")...)
		})
	}
}

func TestAllHostsLeaveAtOnceAndComeBack(t *testing.T) {
	t.Parallel()
	c := onDisk(t)
	hosts := c.form(4)
	c.propose(hosts[1], "before")
	var leaving sync.WaitGroup
	for _, h := range hosts {
		leaving.Go(func() {
			_ = h.Leave(c.ctx) // the leader may be gone already
			_ = h.Close()
		})
	}
	leaving.Wait()
	for i, h := range hosts {
		hosts[i] = c.restart(h)
	}
	c.settled(hosts, 3)
	c.agree(hosts, "before")
}

func TestLeavingBesideAVoterThatJustCrashed(t *testing.T) {
	t.Parallel()
	c := inMemory(t)
	leader, rest := c.split(c.form(3))
	check(t, rest[0].Close())
	c.stop(leader)
	c.propose(rest[1], "alone")
}

func TestAWholeClusterRestartsFromItsFolders(t *testing.T) {
	t.Parallel()
	c := onDisk(t)
	hosts := c.form(3)
	c.propose(hosts[2], "one")
	c.agree(hosts, "one")
	for _, h := range hosts {
		check(t, h.Close())
	}
	hosts[0] = c.restart(hosts[0])
	if got := hosts[0].journal.all(); !slices.Equal(got, []string{"one"}) || len(hosts[0].Members()) != 3 || hosts[0].Leader() != "" {
		t.Fatalf("without a quorum: applied %q, members %+v, leader %q", got, hosts[0].Members(), hosts[0].Leader())
	}
	hosts[1], hosts[2] = c.start("h2"), c.start("h3") // at new addresses
	c.settled(hosts, 3)
	c.propose(hosts[1], "two")
	c.agree(hosts, "one", "two")
	if got := hosts[1].Members()[2].Addr; got != hosts[2].Addr() {
		t.Fatalf("h2 has h3 at %s, not %s", got, hosts[2].Addr())
	}
}

func TestJoinReunitesHostsThatAllMoved(t *testing.T) {
	t.Parallel()
	c := onDisk(t)
	for _, h := range c.form(3) {
		check(t, h.Close())
	}
	first := c.start("h3")
	c.settled([]*host{first, c.start("h1", first.Addr()), c.start("h2", first.Addr())}, 3)
}

func TestAHostCatchesUpFromASnapshot(t *testing.T) {
	t.Parallel()
	c := onDisk(t)
	hosts := c.form(2)
	c.stop(hosts[1])
	want := make([]string, 2100)
	var proposing sync.WaitGroup
	for chunk := range slices.Chunk(want, 50) {
		proposing.Go(func() {
			for i := range chunk {
				chunk[i] = "x"
				if _, err := hosts[0].Propose(c.ctx, []byte("x")); err != nil {
					t.Error(err)
				}
			}
		})
	}
	proposing.Wait()
	eventually(t, "a snapshot is taken", func() bool {
		return slices.ContainsFunc(files(t, c.dir("h1")), func(name string) bool {
			return strings.HasSuffix(name, "state.bin") && !strings.Contains(name, ".tmp")
		})
	})
	c.propose(hosts[0], "y")
	check(t, hosts[0].Close())
	hosts = []*host{c.restart(hosts[0]), c.restart(hosts[1])}
	c.agree(hosts, slices.Concat(want, []string{"y"})...)
}

func TestRecoverOverridesEveryOtherLog(t *testing.T) {
	t.Parallel()
	c := onDisk(t)
	hosts := c.form(3)
	c.propose(hosts[0], "shared")
	c.agree(hosts, "shared")
	leader, rest := c.split(hosts)
	survivor := rest[0]
	wantError(t, overlay.Recover(c.dir(survivor.Name())), overlay.ErrFolderInUse, "")
	check(t, survivor.Close())
	c.propose(leader, "lost")
	check(t, leader.Close())
	check(t, rest[1].Close())

	check(t, overlay.Recover(c.dir(survivor.Name())))
	survivor = c.restart(survivor)
	c.propose(survivor, "recovered")

	// The old majority comes back out of the survivor's sight, and carries on by itself.
	c.network.Partition(survivor.Addr())
	old := []*host{c.restart(leader), c.restart(rest[1])}
	c.split(old)
	c.propose(old[0], "also lost")
	c.network.Heal()
	hosts = []*host{old[0], old[1], survivor}
	c.agree(hosts, "shared", "recovered")
	c.settled(hosts, 3)
	c.propose(old[1], "together")
	check(t, old[1].Close())
	c.agree([]*host{c.restart(old[1]), survivor}, "shared", "recovered", "together")
}

func TestTwoHosts(t *testing.T) {
	t.Parallel()
	c := onDisk(t)
	hosts := c.form(2)
	c.propose(hosts[1], "one")
	check(t, hosts[1].Close())
	c.propose(hosts[0], "the voter needs nobody")
	hosts[1] = c.restart(hosts[1])
	c.agree(hosts, "one", "the voter needs nobody")

	check(t, hosts[0].Close())
	_, err := hosts[1].Propose(c.ctx, []byte("no voter"))
	wantError(t, err, overlay.ErrNoQuorum, "")
	check(t, hosts[1].Close())
	check(t, overlay.Recover(c.dir("h2")))
	hosts[1] = c.restart(hosts[1])
	check(t, hosts[1].Forget(c.ctx, "h1"))
	c.propose(hosts[1], "two")

	hosts[0] = c.restart(hosts[0]) // forgotten, and sure that it is the only voter
	c.settled(hosts, 1)
	c.agree(hosts, "one", "the voter needs nobody", "two")
}

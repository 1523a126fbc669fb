package cli

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// sameSignal is how long further signals count as the first: timeout(1) sends one to its child and one to the group.
const sameSignal = 250 * time.Millisecond

// signals is what a command knows of those that its process gets.
type signals struct {
	// first is the one that ended the command's context, or 0.
	first atomic.Int32
	// armed is closed once another would end the process.
	armed chan struct{}
	// lastWords, if set, runs before that, and gives the exit status.
	lastWords atomic.Pointer[func() int]
}

type signalsKey struct{}

// watchSignals ends the context at the first Ctrl-C or SIGTERM, and the process at the second.
func watchSignals() context.Context {
	s := &signals{armed: make(chan struct{})}
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), signalsKey{}, s))
	received := make(chan os.Signal, 2)
	signal.Notify(received, os.Interrupt, syscall.SIGTERM)
	go func() {
		number, _ := (<-received).(syscall.Signal)
		s.first.Store(int32(number))
		cancel()
		time.Sleep(sameSignal)
		for len(received) > 0 {
			<-received
		}
		close(s.armed)
		<-received
		if lastWords := s.lastWords.Load(); lastWords != nil {
			os.Exit((*lastWords)())
		}
		os.Exit(exitFailure)
	}()
	return ctx
}

// signalsOf takes the end of a context that Main did not make for a Ctrl-C.
func signalsOf(ctx context.Context) *signals {
	if s, watched := ctx.Value(signalsKey{}).(*signals); watched {
		return s
	}
	s := &signals{armed: make(chan struct{})}
	s.first.Store(int32(syscall.SIGINT))
	close(s.armed)
	return s
}

// status is what a shell reports for a process that the first signal ended.
func (s *signals) status() int { return 128 + int(s.first.Load()) }

// announceStop calls say once ctx has ended and a second signal would count, or else at finish if ctx has ended by then.
func announceStop(ctx context.Context, say func()) (finish func()) {
	finished, said := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(said)
		select {
		case <-signalsOf(ctx).armed:
		case <-finished:
		}
		say()
	})
	return func() {
		close(finished)
		if !stop() {
			<-said
		}
	}
}

// onHangup calls reopen at each SIGHUP, until stop is called.
func onHangup(reopen func()) (stop func()) {
	received := make(chan os.Signal, 1)
	signal.Notify(received, syscall.SIGHUP)
	go func() {
		for range received {
			reopen()
		}
	}()
	return func() {
		signal.Stop(received)
		close(received)
	}
}

package deployment

import (
	"errors"
	"slices"
	"testing"
)

func TestRequestsThatComeLateChangeNoCustody(t *testing.T) {
	listed := []Source{{Hosts: []string{"a", "b", "c"}}}
	d := &Deployment{Generation: 1, Ingresses: []string{"a"}, Sources: listed}
	d.Begin(5)
	want := func(err, wanted error, ingress string, standbys ...string) {
		t.Helper()
		if !errors.Is(err, wanted) || d.Ingresses[0] != ingress || !slices.Equal(d.Custody.Standbys, standbys) {
			t.Fatalf("got %v, with the ingress on %s and %+v", err, d.Ingresses[0], d.Custody)
		}
	}
	want(d.Appoint(Custody{Term: 5, Change: 2, Standbys: []string{"b", "c", "unlisted"}}), nil, "a", "b", "c")
	want(d.Appoint(Custody{Term: 5, Change: 1}), nil, "a", "b", "c")
	if d.Pass(5, "unlisted", 6) == nil {
		t.Fatal("a host with no copy got the seat")
	}
	want(d.Pass(5, "b", 7), nil, "b", "c")
	want(d.Pass(5, "c", 8), ErrDeposed, "b", "c")
	want(d.Appoint(Custody{Term: 5, Change: 3}), ErrDeposed, "b", "c")

	old := d
	d = &Deployment{Generation: 1, Ingresses: []string{"a"}, Sources: listed} // It was made before the move.
	d.KeepCustody(old)
	want(nil, nil, "b", "c")
	d = &Deployment{Generation: 1, Ingresses: []string{"b"}, Sources: []Source{{Hosts: []string{"b"}}}}
	d.KeepCustody(old)
	want(nil, nil, "b")
}

func TestShardsShareADeviceButNoFile(t *testing.T) {
	for rejected, want := range map[string]string{"/dev/stderr": "/dev/stderr", "/dev/shm/bad.jsonl": "/dev/shm/bad-1.jsonl", "bad.jsonl": "bad-1.jsonl"} {
		d := Deployment{Rejected: rejected, Ingresses: []string{"a", "b"}}
		if got := d.RejectedFile(1); got != want {
			t.Errorf("%s became %s", rejected, got)
		}
	}
}

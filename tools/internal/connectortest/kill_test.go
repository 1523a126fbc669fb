//go:build unix

package connectortest

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/host/brokertest"
	"github.com/weir/weir/tools/internal/weirtest"
)

func TestAKilledHostWritesEveryAnsweredRecordOnce(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "app.yaml"), []byte("source: {http: '127.0.0.1:0'}\nsink: {file: out.jsonl}\n"), 0o600))
	free, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	addr := free.LocalAddr().String()
	check(t, free.Close())
	t.Setenv("WEIR_TOKEN", strings.TrimSpace(weirtest.Run(t, dir, "token").Stdout))
	arguments := []string{"host", "--name", "a", "--listen", addr, "--data", "data"}
	host := startCommand(t, dir, arguments...)
	brokertest.Eventually(t, "the deployment", func() bool { return weirtest.Run(t, dir, "deploy", "app.yaml", "--host", addr).Status == 0 })

	url, lines := "http://"+host.await(listening)[1], func(from, to int) string { return strings.Join(readings(from, to), "\n") + "\n" }
	var answered atomic.Int64
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		for n := 0; ; n += 10 {
			response, err := http.Post(url, "application/x-ndjson", strings.NewReader(lines(n, n+10)))
			if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
				return
			}
			answered.Add(10)
		}
	}()
	brokertest.Eventually(t, "answers", func() bool { return answered.Load() >= 3000 })
	host.kill()
	<-sent

	host = startCommand(t, dir, arguments...)
	response, err := http.Post("http://"+host.await(listening)[1], "application/json", strings.NewReader(`"end"`))
	check(t, err)
	check(t, response.Body.Close())
	brokertest.Eventually(t, "the last record", func() bool { return strings.HasSuffix(host.read("out.jsonl"), "\"end\"\n") })
	// The request that was under way may have been stored too.
	got, n := strings.TrimSuffix(host.read("out.jsonl"), "\"end\"\n"), int(answered.Load())
	if got != lines(0, n) && got != lines(0, n+10) {
		t.Errorf("%d records were answered, and %d lines written", n, strings.Count(got, "\n"))
	}
}

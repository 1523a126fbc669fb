package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host/dashboard"
	"github.com/weir/weir/internal/text"
)

const secretVariable = "WEIR_HTTP_SECRET"

// httpFlags are those of a command that can serve the dashboard. With no default address it serves only if asked.
func httpFlags(defaultAddr string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "http", Value: defaultAddr, Usage: "serve the dashboard and /metrics at the TCP `ADDR`, or \"off\"; a bare :8080 is on loopback"},
		&cli.StringFlag{Name: "http-secret-file", Usage: "read the secret that --http needs beyond loopback from `FILE`, in place of " + secretVariable},
		&cli.StringSliceFlag{Name: "http-name", Usage: "a further DNS `NAME` by which --http may be called; may be repeated"},
		&cli.BoolFlag{Name: "pprof", Usage: "also serve Go's profiles, under /debug/pprof/"},
	}
}

// listenHTTP returns nil if no dashboard is wanted.
func listenHTTP(c *cli.Context, log *slog.Logger) (*dashboard.Server, error) {
	config := dashboard.Config{Addr: c.String("http"), Names: c.StringSlice("http-name"), Log: log}
	if config.Addr == "" || config.Addr == "off" {
		for _, flag := range []string{"http-secret-file", "http-name", "pprof"} {
			if c.IsSet(flag) {
				return nil, usageError("--%s needs --http", flag)
			}
		}
		return nil, nil
	}
	if _, _, err := net.SplitHostPort(config.Addr); err != nil {
		return nil, usageError("--http is an address such as :8080 or 127.0.0.1:8080, not %q", config.Addr)
	}
	if c.Bool("pprof") {
		config.Debug = profiles()
	}
	var err error
	config.Secret, err = readSecret(c)
	if err != nil {
		return nil, err
	}
	page, err := dashboard.Listen(config)
	switch {
	case errors.Is(err, dashboard.ErrNeedsSecret):
		return nil, usageError("--http %s: %v; set %s or --http-secret-file", config.Addr, err, secretVariable)
	case err != nil:
		return nil, fmt.Errorf("--http: %w", err)
	}
	return page, nil
}

func readSecret(c *cli.Context) (string, error) {
	path := c.String("http-secret-file")
	if path == "" {
		return strings.TrimSpace(os.Getenv(secretVariable)), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxTokenFile+1))
	secret := strings.TrimSpace(string(text.Decode(data)))
	if err == nil && (secret == "" || len(data) > maxTokenFile) {
		err = fmt.Errorf("%s must hold a secret of at most %d bytes", path, maxTokenFile)
	}
	return secret, err
}

func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}

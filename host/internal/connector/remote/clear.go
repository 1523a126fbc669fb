package remote

import (
	"fmt"
	"net/netip"
	"strings"
)

// IsLoopback reports whether a host's name or address means this machine. It looks nothing up.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost") || err == nil && ip.IsLoopback()
}

// CheckClear refuses to let a secret travel to or from a host with no TLS, unless that host is
// this machine or the application has the key tls. The remedy says how to turn TLS on.
func (t *TLS) CheckClear(secret, host, remedy string) error {
	if t != nil || IsLoopback(host) {
		return nil
	}
	return fmt.Errorf("the %s would cross the network in clear; %s, or allow that with `tls: false`", secret, remedy)
}

// Guard is for a connector that learns some addresses only when it runs.
type Guard struct {
	// Guarded makes it check those with [TLS.CheckClear]. An application stored without it goes on unchecked.
	Guarded bool `json:"guarded,omitempty" strict:"-"`
}

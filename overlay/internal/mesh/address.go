package mesh

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// virtualInterfaces are the name prefixes of bridges and tunnels, which other machines seldom reach.
var virtualInterfaces = []string{"docker", "br-", "veth", "virbr", "vbox", "vmnet", "cni", "lxc", "lxd", "podman", "utun", "vEthernet"}

// Resolve turns HOST:PORT into an address to send to, preferring IPv4. An empty or wildcard host is this machine.
func Resolve(ctx context.Context, addr string) (netip.AddrPort, error) {
	host, portText, err := net.SplitHostPort(addr)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || port == 0 {
		return netip.AddrPort{}, fmt.Errorf("address %q is not HOST:PORT", addr)
	}
	ip, err := netip.ParseAddr(host)
	if host == "" || ip.IsUnspecified() {
		ip = loopback
	} else if err != nil {
		found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		if err != nil {
			return netip.AddrPort{}, fmt.Errorf("address %q: %w", addr, err)
		}
		ip = found[max(0, slices.IndexFunc(found, func(a netip.Addr) bool { return a.Unmap().Is4() }))]
	}
	return netip.AddrPortFrom(ip.Unmap(), uint16(port)), nil
}

// Advertised returns the address that peers should use for a socket. The user's choice comes first, and may
// omit the port. A wildcard socket gets the address that leads to one of peers, or else the likeliest interface's.
func Advertised(choice string, socket net.Addr, peers []string) (string, error) {
	local, err := netip.ParseAddrPort(socket.String())
	if err != nil {
		return "", fmt.Errorf("the socket's address %q is not IP:PORT", socket)
	}
	if choice != "" {
		return chosenAddress(choice, local.Port())
	}
	ip := local.Addr().Unmap()
	if ip.IsUnspecified() {
		ip = outwardAddress(peers, ip.Is4())
	}
	return netip.AddrPortFrom(ip, local.Port()).String(), nil
}

// maxAddress is the longest DNS name with a port.
const maxAddress = 260

func chosenAddress(choice string, socketPort uint16) (string, error) {
	host, port, err := net.SplitHostPort(choice)
	if err != nil {
		host = strings.Trim(choice, "[]")
		port = strconv.Itoa(int(socketPort))
	}
	ip, ipErr := netip.ParseAddr(host)
	number, portErr := strconv.ParseUint(port, 10, 16)
	badName := ipErr != nil && (host == "" || strings.ContainsFunc(host, notInHostName))
	if badName || ip.IsUnspecified() || portErr != nil || number == 0 || len(choice) > maxAddress {
		return "", fmt.Errorf("cannot advertise %q: give a HOST or HOST:PORT that other hosts can reach", choice)
	}
	return net.JoinHostPort(host, port), nil
}

func notInHostName(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_", r)
}

func outwardAddress(peers []string, onlyIPv4 bool) netip.Addr {
	ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
	defer cancel()
	for _, peer := range peers {
		target, err := Resolve(ctx, peer)
		if err != nil || target.Addr().IsLoopback() || onlyIPv4 && !target.Addr().Is4() {
			continue
		}
		// Connecting a UDP socket consults the routing table and sends nothing.
		if probe, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(target)); err == nil {
			source, err := netip.ParseAddrPort(probe.LocalAddr().String())
			_ = probe.Close()
			if err == nil {
				return source.Addr().Unmap()
			}
		}
	}
	return likeliest(interfaceAddresses(), onlyIPv4)
}

type interfaceAddress struct {
	name string
	ip   netip.Addr
}

func interfaceAddresses() []interfaceAddress {
	var found []interfaceAddress
	interfaces, _ := net.Interfaces() // with none, loopback is the answer
	for _, each := range interfaces {
		if each.Flags&net.FlagRunning == 0 {
			continue
		}
		addrs, _ := each.Addrs()
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				found = append(found, interfaceAddress{each.Name, prefix.Addr()})
			}
		}
	}
	return found
}

// likeliest prefers real interfaces to virtual ones, then IPv4 to IPv6, then the first.
func likeliest(candidates []interfaceAddress, onlyIPv4 bool) netip.Addr {
	best, bestScore := loopback, 0
	for _, c := range candidates {
		if !c.ip.IsGlobalUnicast() || onlyIPv4 && !c.ip.Is4() {
			continue
		}
		score := 1
		if c.ip.Is4() {
			score++
		}
		if !slices.ContainsFunc(virtualInterfaces, func(prefix string) bool { return strings.HasPrefix(c.name, prefix) }) {
			score += 2
		}
		if score > bestScore {
			best = c.ip
			bestScore = score
		}
	}
	return best
}

// SocketFor opens a socket for talking to target. For a loopback target it is bound to loopback.
func SocketFor(target netip.AddrPort) (net.PacketConn, error) {
	network, local := "udp6", &net.UDPAddr{}
	if target.Addr().IsLoopback() {
		local.IP = net.IPv6loopback
	}
	if target.Addr().Is4() {
		network = "udp4"
		if local.IP != nil {
			local.IP = loopback.AsSlice()
		}
	}
	return net.ListenUDP(network, local)
}

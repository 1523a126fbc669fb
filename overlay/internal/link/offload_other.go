//go:build !linux

package link

import "net"

func withOffload(socket net.PacketConn) net.PacketConn { return socket }

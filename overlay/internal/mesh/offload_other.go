//go:build !linux

package mesh

import "net"

func withOffload(socket net.PacketConn) net.PacketConn { return socket }

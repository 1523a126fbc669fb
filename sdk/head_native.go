//go:build !wasm

package sdk

import "encoding/binary"

func readHead(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }

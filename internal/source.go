// Package internal holds what the host, the tools and the built-ins share.
package internal

import "embed"

// Source holds the packages that the built-ins import, from which a host builds their modules.
//
//go:embed eventtime fieldpath sampling spelling watermark
var Source embed.FS

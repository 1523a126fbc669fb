// Package apitest checks that programs written against the release still compile.
package apitest

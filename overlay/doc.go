// Package overlay joins hosts into a cluster over one UDP port each. It gives them authenticated
// streams and calls, a list of members, a replicated log and content-addressed blobs.
// It knows nothing of applications. docs/overlay.md describes the protocol and the stored formats.
package overlay

package overlay

import (
	"github.com/weir/weir/overlay/internal/blob"
	"github.com/weir/weir/overlay/internal/consensus"
	"github.com/weir/weir/overlay/internal/fault"
)

// Size limits, in bytes.
const (
	// MaxCommand bounds what Propose takes.
	MaxCommand = consensus.MaxCommand
	// MaxBlob bounds a blob. A request or a response can hold a []byte of this size too.
	MaxBlob = blob.MaxSize
	// MaxMeta bounds Config.Meta.
	MaxMeta = 64 << 10
	// MaxName bounds Config.Name.
	MaxName = 128
)

// Errors to test for with errors.Is. All but ErrClosed keep their identity inside a RemoteError.
var (
	// ErrNoQuorum means that no leader confirmed a change in time. The change may still take effect.
	ErrNoQuorum = fault.ErrNoQuorum
	// ErrWrongToken means that a host, or a data folder, has another token.
	ErrWrongToken = fault.ErrWrongToken
	// ErrUnreachable means that nobody answered at an address, or that the connection was lost.
	ErrUnreachable = fault.ErrUnreachable
	// ErrVersion means that a host's protocol or a folder's format is not this program's.
	ErrVersion = fault.ErrVersion
	// ErrOtherCluster means that a host or a folder belongs to another cluster.
	ErrOtherCluster = fault.ErrOtherCluster
	// ErrDuplicateName means that a running member has the name.
	ErrDuplicateName = fault.ErrDuplicateName
	// ErrUnknownPeer means that no member has the name.
	ErrUnknownPeer = fault.ErrUnknownPeer
	// ErrAlive means that the member to be forgotten is running.
	ErrAlive = fault.ErrAlive
	// ErrFolderInUse means that another process has the data folder open.
	ErrFolderInUse = fault.ErrFolderInUse
	// ErrDamaged means that a file in the data folder cannot be trusted.
	ErrDamaged = fault.ErrDamaged
	// ErrTooLarge means that something is past its size limit.
	ErrTooLarge = fault.ErrTooLarge
	// ErrBlobNotFound means that no member that answered has the blob.
	ErrBlobNotFound = fault.ErrBlobNotFound
	// ErrClosed means that the node or client has been closed.
	ErrClosed = fault.ErrClosed
)

// RemoteError is the error that a handler returned. Its text is the handler's, unchanged.
type RemoteError = fault.Remote

// Package fault holds the errors that callers tell apart, and carries them between hosts.
package fault

import "errors"

// The errors that keep their identity on the wire. Package overlay explains them.
var (
	ErrNoQuorum      = errors.New("no quorum")
	ErrWrongToken    = errors.New("wrong token")
	ErrUnreachable   = errors.New("no answer")
	ErrVersion       = errors.New("incompatible version")
	ErrOtherCluster  = errors.New("another cluster")
	ErrDuplicateName = errors.New("duplicate name")
	ErrUnknownPeer   = errors.New("unknown host")
	ErrFolderInUse   = errors.New("in use by another process")
	ErrDamaged       = errors.New("damaged")
	ErrTooLarge      = errors.New("too large")
	ErrBlobNotFound  = errors.New("blob not found")
	ErrClosed        = errors.New("overlay closed")
	ErrNotLeader     = errors.New("not the leader")
	ErrSuperseded    = errors.New("the log was superseded by a recovery")
	ErrAlive         = errors.New("still running")
)

// The reply codes that name no particular error.
const (
	OK    byte = 0
	Other byte = 1
)

// coded lists the errors in the order of their codes, from Other+1. It is a wire format: append only.
var coded = []error{
	ErrNoQuorum, ErrWrongToken, ErrUnreachable, ErrVersion, ErrOtherCluster, ErrDuplicateName, ErrUnknownPeer,
	ErrFolderInUse, ErrDamaged, ErrTooLarge, ErrBlobNotFound, ErrNotLeader, ErrSuperseded, ErrAlive,
}

// Code returns the reply code for a non-nil error.
func Code(err error) byte {
	for i, known := range coded {
		if errors.Is(err, known) {
			return Other + 1 + byte(i)
		}
	}
	return Other
}

// Remote is an error that a handler returned.
type Remote struct {
	Message string
	code    byte
}

// NewRemote rebuilds a handler's error from its code and text.
func NewRemote(code byte, message string) *Remote { return &Remote{Message: message, code: code} }

func (e *Remote) Error() string { return e.Message }

// Unwrap returns the error of this package that the handler's error wrapped, if any.
func (e *Remote) Unwrap() error {
	if i := int(e.code) - int(Other) - 1; i >= 0 && i < len(coded) {
		return coded[i]
	}
	return nil
}

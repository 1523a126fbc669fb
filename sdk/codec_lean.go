//go:build weirlean

package sdk

import "errors"

// jsonCodec is left out of a module that has no use for it: encoding/json makes one a fifth larger, and slower to start.
func jsonCodec[S any]() (codec[S], error) {
	return codec[S]{}, errors.New("the module was built with the tag weirlean, so a key's state needs MarshalBinary and UnmarshalBinary")
}

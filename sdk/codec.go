package sdk

// codec stores a key's state.
type codec[S any] struct {
	encode func(state *S) ([]byte, error)
	// decode must not keep stored.
	decode func(stored []byte, into *S) error
}

type binaryState interface {
	MarshalBinary() ([]byte, error)
	UnmarshalBinary(stored []byte) error
}

func codecOf[S any]() (codec[S], error) {
	_, isBinary := any(new(S)).(binaryState)
	if _, isJSON := any(new(S)).(interface{ MarshalJSON() ([]byte, error) }); isJSON || !isBinary {
		return jsonCodec[S]()
	}
	return codec[S]{
		encode: func(state *S) ([]byte, error) { return any(state).(binaryState).MarshalBinary() },
		decode: func(stored []byte, into *S) error { return any(into).(binaryState).UnmarshalBinary(stored) },
	}, nil
}

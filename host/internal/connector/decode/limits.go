package decode

const (
	// minBuffer is the buffer that an input starts with. It doubles up to
	// readBytes while reads fill it, and beyond only to hold one long record.
	minBuffer = 4 << 10
	readBytes = 256 << 10
	// minRoom is the least that the buffer has free for a read: enough for any converted character.
	minRoom = 16
	// maxZstdWindow is the most memory that zstd data may ask for. It is the limit of the zstd command.
	maxZstdWindow = 128 << 20
	// maxSummed keeps a column's sum finite.
	maxSummed = 1e280
	// excerptBytes is how much is kept of a record longer than abi.MaxRecord.
	excerptBytes = 4 << 10
	// maxRejected is the most that one chunk sets aside.
	maxRejected = 1024
	// maxColumns is the width of the widest CSV row.
	maxColumns = 1 << 16
	// sampleLines and sampleBytes bound the search for a format and a header.
	sampleLines = 100
	sampleBytes = 1 << 20
	// titleLines is how many lines of a live input may wait for a table to show below them.
	titleLines = 20
	// rescanAllowance is how many bytes, beyond four times those read so far, may
	// be scanned again after rows of several lines have failed. Past it a row ends
	// at its first chance, which keeps the work linear on any input.
	rescanAllowance = 64 << 20
	// maxDepth is how deeply JSON may nest. It is the limit of encoding/json.
	maxDepth = 10000
)

//go:build !libdeflate

package codec

// libdeflate declines every stream in a build without the library.
type libdeflate struct{}

func (*libdeflate) inflate(_, _ []byte) bool { return false }

func (*libdeflate) close() {}

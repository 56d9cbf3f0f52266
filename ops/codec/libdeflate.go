//go:build libdeflate

package codec

// #cgo LDFLAGS: -ldeflate
// #cgo nocallback libdeflate_zlib_decompress
// #include <libdeflate.h>
import "C"

import "unsafe"

type libdeflate struct {
	state *C.struct_libdeflate_decompressor
}

// inflate reports whether src is a sound zlib stream that fills dst exactly.
func (l *libdeflate) inflate(dst, src []byte) bool {
	if l.state == nil {
		l.state = C.libdeflate_alloc_decompressor()
	}
	return l.state != nil && C.libdeflate_zlib_decompress(l.state, unsafe.Pointer(&src[0]), C.size_t(len(src)),
		unsafe.Pointer(&dst[0]), C.size_t(len(dst)), nil) == C.LIBDEFLATE_SUCCESS
}

func (l *libdeflate) close() {
	C.libdeflate_free_decompressor(l.state)
	l.state = nil
}

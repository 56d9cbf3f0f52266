package codec

// #cgo LDFLAGS: -ljpeg
// #cgo nocallback sf_decode
// #cgo nocallback sf_encode
// #include "libjpeg.h"
import "C"

import (
	"fmt"

	"github.com/shardfeed/shardfeed/ops/sample"
)

func libjpegVersion() string { return C.GoString(C.sf_version()) }

// libjpeg calls the C shim. It holds the report, so that a call allocates none.
type libjpeg struct{ report *C.sf_report }

func (j *libjpeg) ready() *C.sf_report {
	if j.report == nil {
		j.report = new(C.sf_report)
	}
	return j.report
}

// decode fills p from a JPEG that has skip more columns on its left.
func (j *libjpeg) decode(p sample.Plane, b []byte, skip int) error {
	return j.explain(C.sf_decode((*C.uchar)(&b[0]), C.size_t(len(b)), (*C.uchar)(&p.Pix[0]),
		C.int(skip), C.int(p.W), C.int(p.H), C.int(p.C), j.ready()))
}

// encode returns p as a JPEG that lies in out.
func (j *libjpeg) encode(out *buffer, p sample.Plane, quality int) ([]byte, error) {
	// Only noise at the highest qualities needs a second try.
	for room := len(p.Pix) + 4096; ; room *= 2 {
		b := out.take(room)
		status := C.sf_encode((*C.uchar)(&p.Pix[0]), C.int(p.W), C.int(p.H), C.int(p.C), C.int(quality),
			(*C.uchar)(&b[0]), C.size_t(room), j.ready())
		if status == C.SF_OK {
			return b[:j.report.length], nil
		}
		if status != C.SF_NO_ROOM {
			return nil, j.explain(status)
		}
	}
}

func (j *libjpeg) explain(status C.int) error {
	switch status {
	case C.SF_OK:
		return nil
	case C.SF_TRUNCATED:
		return truncated(JPEG)
	case C.SF_TOO_MANY_SCANS:
		return unsupported(JPEG, fmt.Sprintf("past the limit of %d scans", C.SF_MAX_SCANS))
	}
	message := C.GoString(&j.report.message[0])
	switch status {
	case C.SF_UNSUPPORTED:
		return unsupported(JPEG, message)
	case C.SF_NO_MEMORY: // The host's fault, so the sample is not bad.
		return fmt.Errorf("libjpeg-turbo: %s", message)
	}
	return corrupt(JPEG, "%s", message)
}

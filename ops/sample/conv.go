package sample

import (
	"fmt"
	"strings"
)

// Padding says how a sliding window treats the ends of an axis.
type Padding uint8

// The paddings.
const (
	Valid Padding = iota // the window stays inside
	Same                 // a window for every stride of the input
	Full                 // every place where the window touches the input
)

// String returns the padding as a spec spells it.
func (p Padding) String() string { return [...]string{"valid", "same", "full"}[p] }

// ParsePadding returns Valid or Same, named in any letter case. Full is for arithmetic only.
func ParsePadding(name string) (Padding, error) {
	for _, p := range []Padding{Valid, Same} {
		if strings.EqualFold(name, p.String()) {
			return p, nil
		}
	}
	return 0, fmt.Errorf("the padding must be %s or %s, not %q", Valid, Same, name)
}

// Dilated returns the length that a window spans when its taps lie dilation apart.
func Dilated(window, dilation int) int { return (window-1)*dilation + 1 }

// ConvOutputLength returns how many places a window takes along an axis. It is 0 or less if the window does not fit.
func ConvOutputLength(input, window int, padding Padding, stride, dilation int) int {
	switch padding {
	case Valid:
		input -= Dilated(window, dilation) - 1
	case Full:
		input += Dilated(window, dilation) - 1
	case Same:
	}
	if input > 0 {
		input += stride - 1 // Division rounds toward zero, and this must round up.
	}
	return input / stride
}

// ConvInputLength returns the shortest axis along which a window takes output places.
func ConvInputLength(output, window int, padding Padding, stride int) int {
	margin := [...]int{Valid: 0, Same: window / 2, Full: window - 1}[padding]
	return (output-1)*stride + window - 2*margin
}

// DeconvOutputLength returns the length that a transposed convolution gives an axis.
func DeconvOutputLength(input, window int, padding Padding, stride int) int {
	return input*stride + [...]int{Valid: max(window-stride, 0), Same: 0, Full: 2 - stride - window}[padding]
}

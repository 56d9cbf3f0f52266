package sample

import (
	"fmt"
	"strings"
)

// Layout says where an image's channel axis lies. The zero value is ChannelsLast.
type Layout uint8

// The layouts.
const (
	ChannelsLast Layout = iota
	ChannelsFirst
)

// String returns the layout as a spec spells it.
func (l Layout) String() string { return [...]string{"channels_last", "channels_first"}[l] }

// ParseLayout is the inverse of String, in any letter case.
func ParseLayout(name string) (Layout, error) {
	for _, l := range []Layout{ChannelsLast, ChannelsFirst} {
		if strings.EqualFold(name, l.String()) {
			return l, nil
		}
	}
	return 0, fmt.Errorf("the layout must be %s or %s, not %q", ChannelsLast, ChannelsFirst, name)
}

// Axes names the axes of a batch of rank 3 to 5, such as NHWC. D is time.
func (l Layout) Axes(rank int) (string, error) {
	if rank < 3 || rank > 5 {
		return "", fmt.Errorf("a layout names the axes of ranks 3 to 5, not of rank %d", rank)
	}
	space := "DHW"[5-rank:]
	if l == ChannelsFirst {
		return "NC" + space, nil
	}
	return "N" + space + "C", nil
}

// Shape returns the shape of one image with the given channels and other axes.
func (l Layout) Shape(channels int, axes ...int) Shape {
	if l == ChannelsFirst {
		return append(Shape{channels}, axes...)
	}
	return append(append(Shape{}, axes...), channels)
}

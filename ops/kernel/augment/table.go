package augment

import (
	"math"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// tables holds the new level for each old one, by channel. They are alike when there is only one channel.
type tables [3][256]byte

// apply takes pix three values at a time, whatever its channels.
func (t *tables) apply(pix []byte) {
	for pix = pix[lookUpFast(vector(), pix, (*[3][256]byte)(t)):]; len(pix) >= 3; pix = pix[3:] {
		pix[0], pix[1], pix[2] = t[0][pix[0]], t[1][pix[1]], t[2][pix[2]]
	}
	for c, v := range pix {
		pix[c] = t[c][v]
	}
}

// remap changes every channel alike.
func remap(p sample.Plane, change func(v int) byte) {
	var t tables
	for v := range t[0] {
		t[0][v] = change(v)
	}
	t[1], t[2] = t[0], t[0]
	t.apply(p.Pix)
}

// Solarize inverts the values at or above a threshold.
func Solarize(p sample.Plane, threshold float64) {
	first := int(math.Ceil(threshold))
	remap(p, func(v int) byte {
		if v >= first {
			return ^byte(v)
		}
		return byte(v)
	})
}

// Posterize keeps the given number of high bits.
func Posterize(p sample.Plane, bits int) {
	remap(p, func(v int) byte { return byte(v) &^ (0xff >> bits) })
}

// Brightness multiplies by a factor.
func Brightness(p sample.Plane, factor float64) { stretch(p, factor, 0) }

// Contrast multiplies each value's distance from the mean grey by a factor.
func Contrast(p sample.Plane, factor float64) {
	stretch(p, factor, float32(sumGrey(p))/float32(p.H*p.W))
}

// stretch works in float32 and rounds down, as torchvision does.
func stretch(p sample.Plane, factor float64, pivot float32) {
	scale, bias := float32(factor), float32(float32(1-factor)*pivot)
	remap(p, func(v int) byte { return level(float32(float32(v)*scale) + bias) })
}

// AutoContrast stretches each channel to run from 0 to 255, unless it is flat.
func AutoContrast(p sample.Plane) {
	var t tables
	lows, highs := extremes(p)
	for c := range t {
		low, step := float32(lows[c%p.C]), float32(highs[c%p.C]-lows[c%p.C])*(1.0/255)
		if step == 0 {
			low, step = 0, 1
		}
		for v := range t[c] {
			t[c][v] = level((float32(v) - low) / step)
		}
	}
	t.apply(p.Pix)
}

func extremes(p sample.Plane) (lows, highs [3]byte) {
	lows = [3]byte{255, 255, 255}
	note := func(least, most []byte) {
		for c := range p.C {
			for i := c; i < len(least); i += p.C {
				lows[c], highs[c] = min(lows[c], least[i]), max(highs[c], most[i])
			}
		}
	}
	var lanes [2][96]byte // the least and the most at each place in a block
	done := extremesFast(vector(), p.Pix, &lanes)
	if done > 0 {
		note(lanes[0][:], lanes[1][:])
	}
	note(p.Pix[done:], p.Pix[done:])
	return lows, highs
}

// Equalize flattens each channel's histogram, by Pillow's rule.
func Equalize(p sample.Plane) {
	var t tables
	counts := histograms(p)
	for c := range t {
		count, top := &counts[c%p.C], 255
		for count[top] == 0 {
			top--
		}
		step := (uint32(p.H*p.W) - count[top]) / 255
		below := step / 2
		for v, n := range count {
			if t[c][v] = byte(v); step > 0 {
				t[c][v] = byte(min(below/step, 255))
			}
			below += n
		}
	}
	t.apply(p.Pix)
}

// histograms has no vector form: counting is bound by stores. Neighbours are often equal, so they count in separate
// tables and do not wait for each other.
func histograms(p sample.Plane) (counts [3][256]uint32) {
	var parts [6][256 + 8]uint32 // padded, or equal levels would lie 4 KiB apart and pass for one address
	pix := p.Pix
	for ; len(pix) >= len(parts); pix = pix[len(parts):] {
		parts[0][pix[0]]++
		parts[1][pix[1]]++
		parts[2][pix[2]]++
		parts[3][pix[3]]++
		parts[4][pix[4]]++
		parts[5][pix[5]]++
	}
	for i, v := range pix {
		parts[i][v]++
	}
	for i := range parts {
		count := &counts[i%p.C]
		for v := range count {
			count[v] += parts[i][v]
		}
	}
	return counts
}

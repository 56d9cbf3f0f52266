package augment

import (
	"math"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// MaxFactor is the largest factor for Saturation and Sharpness, whose products must fit in 16 bits.
const MaxFactor = 100

// Grey is torchvision's: 0.2989 R + 0.587 G + 0.114 B, rounded down.
func Grey(r, g, b byte) byte { return byte((9794*int32(r) + 19235*int32(g) + 3736*int32(b)) >> 15) }

// fixed gives a factor 16 bits of fraction.
func fixed(factor float64) int32 { return int32(math.Round(factor * 65536)) }

// mix multiplies a value's distance from a base by a fixed-point factor, and rounds down.
func mix(v, base byte, factor int32) byte {
	return level(int32(base) + (int32(v)-int32(base))*factor>>16)
}

func sumGrey(p sample.Plane) int {
	if p.C == 1 {
		done, sum := sumFast(vector(), p.Pix)
		for _, v := range p.Pix[done:] {
			sum += int(v)
		}
		return sum
	}
	done, sum := sumGreyFast(vector(), p.Pix)
	for pix := p.Pix[done:]; len(pix) >= 3; pix = pix[3:] {
		sum += int(Grey(pix[0], pix[1], pix[2]))
	}
	return sum
}

// Saturation multiplies each value's distance from its pixel's grey by a factor. Zero leaves the grey.
func Saturation(p sample.Plane, factor float64) {
	if p.C == 1 {
		return
	}
	f := fixed(factor)
	for pix := p.Pix[saturateFast(vector(), p.Pix, f):]; len(pix) >= 3; pix = pix[3:] {
		grey := Grey(pix[0], pix[1], pix[2])
		pix[0], pix[1], pix[2] = mix(pix[0], grey, f), mix(pix[1], grey, f), mix(pix[2], grey, f)
	}
}

// Hue turns colours around the HSV circle, by -0.5 to 0.5 of a turn.
//
// That keeps a pixel's highest and lowest value. With the hue measured in units that make the circle six times their
// difference long, it is a whole number, and nothing has to be divided.
func Hue(p sample.Plane, turn float64) {
	if p.C == 1 {
		return
	}
	shift := int32(math.Round(turn * (6 << 13)))
	for pix := p.Pix[turnHueFast(vector(), p.Pix, shift):]; len(pix) >= 3; pix = pix[3:] {
		r, g, b := int32(pix[0]), int32(pix[1]), int32(pix[2])
		high, low := max(r, g, b), min(r, g, b)
		sixth := high - low
		hue := 4*sixth + r - g
		if g == high {
			hue = 2*sixth + b - r
		}
		if r == high {
			hue = g - b
		}
		hue += (sixth*shift + 1<<12) >> 13
		// A negative hue is a huge unsigned one, so these wrap it into the circle with no branch.
		hue = int32(min(uint32(hue), uint32(hue+6*sixth)))
		hue = int32(min(uint32(hue), uint32(hue-6*sixth)))
		// A channel is highest within a sixth of its own hue, and falls to the lowest over the next sixth.
		at := func(distance int32) byte { return byte(max(high-max(distance-sixth, 0), low)) }
		pix[0], pix[1], pix[2] = at(min(hue, 6*sixth-hue)), at(max(hue-2*sixth, 2*sixth-hue)), at(max(hue-4*sixth, 4*sixth-hue))
	}
}

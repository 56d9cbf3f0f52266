package kernel

import "github.com/shardfeed/shardfeed/ops/kernel/cpu"

// shuffles holds the tables that rearrange three channels, for each combination of mirroring and separating.
var shuffles = func() (all [2][2]struct{ avx512, avx2 []byte }) {
	for mirror := range 2 {
		for separate := range 2 {
			a := arrangement{pixel: 3, mirror: mirror == 1}
			tables := &all[mirror][separate]
			a.plane = separate * 64
			tables.avx512 = a.sources(64)
			a.plane = separate * 16
			tables.avx2 = make([]byte, 9*16)
			for to, from := range a.sources(16) {
				for input := range 3 {
					pick := from % 16
					if int(from)/16 != input {
						pick = 0x80 // zero
					}
					tables.avx2[to/16*48+input*16+to%16] = pick
				}
			}
		}
	}
	return all
}()

var reversals = [...][]byte{
	1: arrangement{pixel: 1, mirror: true}.sources(16),
	4: arrangement{pixel: 4, mirror: true}.sources(4),
}

// sources returns where each byte of a block of pixels comes from, by running the twin on the bytes' own positions.
func (a arrangement) sources(pixels int) []byte {
	from, to := make([]byte, pixels*a.pixel), make([]byte, pixels*a.pixel)
	for i := range from {
		from[i] = byte(i)
	}
	a.shuffle(rows{pix: to}, rows{pix: from}, pixels, 1)
	return to
}

func arrangeFast(a arrangement, dst, src rows, width, n int) bool {
	bytes := width * a.pixel
	if cpu.Active < cpu.AVX2 || bytes < 32 || a.pixel == 3 && width < 16 {
		return false
	}
	if a.pixel != 3 {
		mirrorAVX2(dst.first(n, bytes), dst.stride, src.first(n, bytes), src.stride, bytes, n, &reversals[a.pixel][0])
		return true
	}

	mirror, separate, block := 0, 0, 16
	if cpu.Active == cpu.AVX512 && width >= 64 {
		block = 64
	}
	across, apart, reach := 3, block, bytes
	if a.plane != 0 {
		separate, across, apart, reach = 1, 1, a.plane, 2*a.plane+width
	}
	to := dst.first(n, reach)
	if a.mirror {
		mirror, to, across = 1, &dst.pix[dst.at+(width-block)*across], -across
	}
	if tables := &shuffles[mirror][separate]; block == 64 {
		arrange3AVX512(to, dst.stride, src.first(n, bytes), src.stride, width, n, &tables.avx512[0], across, apart)
	} else {
		arrange3AVX2(to, dst.stride, src.first(n, bytes), src.stride, width, n, &tables.avx2[0], across, apart)
	}
	return true
}

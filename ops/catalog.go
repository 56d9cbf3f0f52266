package ops

// Entry describes one op that a spec may name.
type Entry struct {
	Name, Help string
	New        func() Op
}

func entry[T any, P interface {
	*T
	Op
}](name, help string) Entry {
	return Entry{name, help, func() Op { return P(new(T)) }}
}

// Catalog lists every op.
func Catalog() []Entry {
	return []Entry{
		entry[resize]("resize", "Resizes to exactly [height, width], whatever the aspect ratio."),
		entry[resizeSmallest]("resize_smallest", "Resizes so that the short side has the given length. The long side rounds down."),
		entry[limitSize]("limit_size", "Shrinks a long side that is longer than the given length. The short side rounds to nearest."),
		entry[letterbox]("letterbox", "Resizes to fit inside a size, keeping the aspect ratio, then pads below and to the right."),
		entry[centerCrop]("center_crop", "Cuts out the middle. A side that is too short is padded at both ends."),
		entry[randomCrop]("random_crop", "Cuts out a size at a uniformly drawn place. A side that is too short is padded at both ends."),
		entry[threeCrop]("three_crop", "Cuts out the start, middle and end of the long side. The three crops join along time."),
		entry[randomResizedCrop]("random_resized_crop", "Cuts out a rectangle of random area and aspect ratio, and resizes it."),
		entry[randomFlip]("random_flip", "Mirrors the sample, left to right unless told otherwise."),
		entry[sampleSequence]("sample_sequence", "Takes one run of evenly spaced frames, from the middle or a random start. A short video repeats."),
		entry[sampleLinspace]("sample_linspace", "Takes several runs of frames, spread evenly over the video and joined along time."),
		entry[sampleSegments]("sample_segments", "Cuts the video into equal segments, and takes the middle frame or a random frame of each."),
		entry[tile]("tile", "Cuts out a grid of tiles, placed as a convolution's windows are. They join along time, row by row."),
		entry[padBoxes]("pad_boxes", "Cuts or pads the boxes and their companions to a fixed number."),
		entry[binarize]("binarize", "Turns a matte into 1 where it is above a threshold, and 0 elsewhere."),
		entry[reencode]("reencode", "Passes images through JPEG 4:2:0 and back. As the last cached op, it makes the cache hold the JPEG."),
		entry[colorJitter]("color_jitter", "Changes brightness, contrast, saturation and hue by random amounts, in a random order."),
		entry[grayscale]("grayscale", "Replaces each pixel of an image by its grey. The number of channels stays."),
		entry[gaussianBlur]("gaussian_blur", "Blurs images with a Gaussian of random width, mirroring them at the edges."),
		entry[solarize]("solarize", "Inverts every value of an image that is at or above a threshold."),
		entry[randomErase]("random_erase", "Paints over a rectangle of random area and aspect ratio. Masks and boxes stay as they are."),
		entry[randomAffine]("random_affine", "Rotates, shifts, zooms and shears by random amounts, keeping the size. Masks, depth and boxes follow."),
		entry[randAugment]("rand_augment", "RandAugment: applies several changes of one strength, each drawn from 14 of colour and geometry."),
		entry[trivialAugment]("trivial_augment", "TrivialAugmentWide: applies one of 14 changes of colour and geometry, at a random strength."),
		entry[normalize]("normalize", "Turns images into floating point, from 0 to 1 unless told otherwise. It must come last."),
	}
}

package main

import (
	"fmt"
	"strings"
	"time"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/forecast"
)

// A strip has a pixel for each two minutes. The picture has no background, and
// its colours can be read on a light page and on a dark one.
const (
	stripLeft, stripWidth   = 130, 720
	stripHeight, stripPitch = 20, 30
	pictureWidth            = stripLeft + stripWidth + 64
	awakeColour, grey       = "#2f81f7", "#768390"
)

// picture draws when each function has a pod, with the quiet source.
func (d *dayResults) picture() string {
	var svg strings.Builder
	top := stripPitch
	strip := func(name, share, marks string) {
		fmt.Fprintf(&svg, `<g transform="translate(%d %d)">
<text x="-10" y="15" text-anchor="end">%s</text>
<rect width="%d" height="%d" fill-opacity="0.15"/>
<path d="%s" fill="%s"/>
<text x="%d" y="15" text-anchor="end">%s</text>
</g>
`, stripLeft, top, name, stripWidth, stripHeight, marks, awakeColour, pictureWidth-stripLeft-4, share)
		top += stripPitch
	}
	mark := func(x, width int) string { return fmt.Sprintf("M%d 0h%d v%d h%dz", x, width, stripHeight, -width) }
	strip("A plain controller", "0%", mark(0, stripWidth))
	for _, s := range d.Functions {
		var marks strings.Builder
		for _, x := range awakeSlots(d.visits(config.QuietSource, s), s.Window, stripWidth) {
			marks.WriteString(mark(x, 1))
		}
		strip(s.Function, percent(d.atZero(config.QuietSource, s)), marks.String())
	}
	for hour := 0; hour <= 24; hour += 6 {
		fmt.Fprintf(&svg, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">%02d:00</text>\n", stripLeft+hour*stripWidth/24, top+8, hour)
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d"
 role="img" font-family="Helvetica, Arial, sans-serif" font-size="14" fill="%[3]s">
<title>A simulated day of a plain controller and of each function</title>
<text x="%[4]d" y="18">A simulated day. Blue marks each two minutes in which a pod exists.</text>
<text x="%[5]d" y="18" text-anchor="end">At zero</text>
%[6]s</svg>
`, pictureWidth, top+16, grey, stripLeft, pictureWidth-4, svg.String())
}

// awakeSlots divides the day into equal slots, and gives those in which the time with a pod grows.
func awakeSlots(visits []forecast.Visit, window time.Duration, slots int) []int {
	var awake []int
	var before time.Duration
	for slot := range slots {
		end := forecast.Day / time.Duration(slots) * time.Duration(slot+1)
		podTime := time.Duration(float64(end) * (1 - forecast.AtZero(visits, window, end)/100))
		// Less is an error of rounding.
		if podTime-before > time.Millisecond {
			awake = append(awake, slot)
		}
		before = podTime
	}
	return awake
}

package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// The chart is four panels of bars, each on a linear scale of its own.
const (
	panelWidth, panelHeight = 440, 136
	margin, headingHeight   = 20, 52
	labelWidth, barsWidth   = 100, 232
	barHeight, barPitch     = 20, 28
)

// chart draws the largest size. It has a background, to suit a dark page too.
func (r *results) chart() string {
	size := r.largest()
	var svg strings.Builder
	width, height := 2*panelWidth+margin, headingHeight+2*panelHeight+barPitch+margin
	heading := fmt.Sprintf("podstatus at %s nodes and %s pods. Shorter is better.", count(size.Nodes), count(size.Nodes*podsPerNode))
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d"
 role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<title>%[3]s</title>
<rect width="%[1]d" height="%[2]d" rx="6" fill="#fff"/>
<text x="%[4]d" y="30" font-size="16" font-weight="bold">%[3]s</text>
<text x="%[4]d" y="%[5]d" font-size="12" fill="#59636e">Bars are medians, and lines span the middle half of the samples.
Knative's cold start, Broker and sidecar are left out.</text>
`, width, height, heading, margin, height-14)
	for i, m := range []comparison{launch, awakeMemory, nodeFails, onePod} {
		fmt.Fprintf(&svg, "<g transform=\"translate(%d %d)\">\n", margin+i%2*panelWidth, headingHeight+i/2*panelHeight)
		drawPanel(&svg, size, m)
		svg.WriteString("</g>\n")
	}
	return svg.String() + "</svg>\n"
}

func drawPanel(svg *strings.Builder, size *sizeResults, m comparison) {
	contenders, longest := []contender{lull, tunedPeer, defaultPeer}, 0.0
	if m.title == nodeFails.title || m.title == onePod.title {
		contenders = slices.Insert(contenders, 1, unconfined)
	}
	for _, who := range contenders {
		longest = max(longest, m.pick(size.of(who)).quantile(0.75))
	}
	fmt.Fprintf(svg, "<text y=\"14\" font-size=\"14\" font-weight=\"bold\">%s</text>\n", html.EscapeString(m.title))
	for i, who := range contenders {
		measured, top, label, colour := m.pick(size.of(who)), 26+i*barPitch, string(who), "#afb8c1"
		switch who {
		case lull:
			colour = "#0969da"
		case unconfined:
			label, colour = "lull, no policy", "#80b9f5"
		}
		length := func(q float64) float64 { return barsWidth * measured.quantile(q) / longest }
		baseline := top + barHeight - 5
		fmt.Fprintf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelWidth-8, baseline, label)
		fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`, labelWidth, top, length(0.5), barHeight, colour)
		fmt.Fprintf(svg, `<path d="M%.1f %dH%.1f" stroke="#1f2328" stroke-width="1.5"/>`,
			labelWidth+length(0.25), top+barHeight/2, labelWidth+length(0.75))
		fmt.Fprintf(svg, "<text x=\"%.1f\" y=\"%d\">%s %s</text>\n", labelWidth+length(0.75)+6, baseline, figure(measured.median()), m.unit)
	}
}

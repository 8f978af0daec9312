# How Elden Ring draws its HUD. Positions are pixels of a 1920x1080 picture, and boxes are
# [left, top, right, bottom]. Colours are OpenCV's HSV: hue runs to 179, and may wrap round.
drift_px: 7 # how far a bar may sit above or below its place

# A fill runs from `start` to a white tick. A pale rim lies `rim` rows below the bar's `top`, for
# its whole length. Between the tick and the end, the scene shows through at half brightness.
boss:
  start: 462
  end: 1462
  top: 867
  rim: 10
  fill: { hue: [170, 8], saturation: [150, 255], value: [40, 170] }
second_boss_lift_px: 55
boss_name: [458, 832, 1158, 868]

# The hero's bars grow with their stats, from the `shortest` length as far as `end`.
hp:
  start: 154
  end: 1400
  shortest: 110
  top: 47
  rim: 11
  fill: { hue: [170, 13], saturation: [90, 255], value: [55, 190] }
fp:
  start: 154
  end: 1100
  shortest: 60
  top: 65
  rim: 11
  fill: { hue: [84, 112], saturation: [60, 255], value: [50, 170] }
stamina:
  start: 154
  end: 900
  shortest: 150
  top: 83
  rim: 11
  fill: { hue: [45, 84], saturation: [55, 255], value: [45, 160] }
hp_px_per_point: 0.405

# What was just lost stays yellow for a moment.
trail: { hue: [17, 31], saturation: [130, 255], value: [85, 220] }
tick_contrast: 25 # how much whiter than the fill a tick is, at least
track_share: 0.45 # of the rim's contrast under the fill, which it must keep where the bar is empty

# A banner is one centred line of large letters on a dark band, in whatever language.
banner_box: [240, 465, 1680, 621]
banner_rows: [504, 582]
banner_min_width_px: 200
banner_band_value: 120 # The band lets through 0.4 of the scene at most.
banners:
  died: { hue: [166, 7], saturation: [110, 255], value: [45, 200] }
  felled: { hue: [17, 30], saturation: [100, 235], value: [125, 255] }

"""A STAC API and its files on a loopback server, in the manner of each provider."""

import datetime as dt
import json

import shapely

from support.imagery import DAY, FRAME, write_raster
from support.server import Reply
from yieldcast.imagery.series import BANDS

COMMON_NAMES = dict(
    zip(
        (*BANDS, "SCL"),
        [
            "blue",
            "green",
            "red",
            "rededge1",
            "rededge2",
            "rededge3",
            "nir",
            "nir08",
            "swir16",
            "swir22",
            "scl",
        ],
        strict=True,
    )
)
TILED = {"tiled": True, "blockxsize": 32, "blockysize": 32, "compress": "deflate", "predictor": 2}
FEW = ("B02", "B04", "B08", "B11")


class Service:
    """`style` is "c1", "legacy", "planetary-computer" or "cdse"."""

    def __init__(self, server, folder, page=100):
        self.server, self.folder, self.page = server, folder, page
        self.items, self.url = [], f"{server.url}/v1"
        server.route("/v1/search", self._search)
        server.files("/eodata/", folder)

    def add(
        self, day=DAY, style="c1", baseline="05.09", *, added=1000, flag=None, frame=FRAME,
        tile="32UPU", cloud=None, bands=FEW, edit=None, **options,
    ):  # fmt: skip
        stamp = f"{day:%Y%m%d}T101559"
        product = f"S2A_MSIL2A_{stamp}_N{baseline.replace('.', '')}_R065_T{tile}_20240101T000000"
        name = f"{style}-{tile}-{day}-{baseline}"
        properties = {"datetime": f"{day}T10:20:00Z"}
        if style == "cdse":
            properties["processing:version"], name = baseline, product
        else:
            properties |= {"s2:processing_baseline": baseline, "s2:product_uri": f"{product}.SAFE"}
            properties["proj:epsg"] = frame.epsg
        if flag is not None:
            properties["earthsearch:boa_offset_applied"] = flag
        assets = {}
        for band in (*bands, "SCL"):
            own, path = frame.native(band), f"{name}/{band}.{'jp2' if style == 'cdse' else 'tif'}"
            numbers = own.numbers(band, added, cloud)
            numbers = edit(band, numbers) if edit else numbers
            write_raster(
                self.folder / path, [numbers], own, **{} if style == "cdse" else TILED | options
            )
            key, asset = self._asset(style, band, own, -0.1 if float(baseline) >= 4 else 0)
            base = "s3:/" if style == "cdse" else self.server.url
            assets[key] = {"href": f"{base}/eodata/{path}", **asset}
        self.items.append(
            {
                "type": "Feature",
                "id": name,
                "collection": "sentinel-2-c1-l2a" if style == "c1" else "sentinel-2-l2a",
                "geometry": shapely.geometry.mapping(frame.outline),
                "properties": properties,
                "assets": assets,
            }
        )
        return self.items[-1]

    def require_tokens(self, lasting=dt.timedelta(hours=1), uses=10**9):
        """Serve files only with the newest token, and that only `uses` times."""
        self.tokens, left = [], [0]

        def grant(_):
            self.tokens.append(f"secret{len(self.tokens)}")
            left[0] = uses
            expiry = f"{dt.datetime.now(dt.UTC) + lasting:%Y-%m-%dT%H:%M:%SZ}"
            return {"msft:expiry": expiry, "token": f"sp=rl&sig={self.tokens[-1]}"}

        def serve(request):
            if request.params.get("sig") not in self.tokens or left[0] <= 0:
                return Reply(status=403)
            left[0] -= 1
            return self.folder / request.path.removeprefix("/eodata/")

        self.server.route("/eodata/", serve)
        return self.server.route("/token", grant)

    @staticmethod
    def _asset(style, band, frame, offset):
        position = {"proj:transform": list(frame.transform)[:6]}
        if style == "planetary-computer":
            return band, position
        if style == "cdse":
            scaling = {"raster:scale": 1e-4, "raster:offset": offset}
            return f"{band}_{frame.step}m", {"proj:code": f"EPSG:{frame.epsg}", **scaling}
        return COMMON_NAMES[band], {"raster:bands": [{"scale": 1e-4, "offset": offset}], **position}

    def _search(self, request):
        body = request.json if request.method == "POST" else _from_query(request.params)
        first, last = body["datetime"].split("/")
        found = [
            item
            for item in self.items
            if item["collection"] in body["collections"]
            and first[:10] <= item["properties"]["datetime"][:10] <= last[:10]
            and shapely.geometry.shape(item["geometry"]).intersects(shapely.box(*body["bbox"]))
        ]
        start = int(body.get("next", 0))
        page = found[start : start + self.page]
        following = {**body, "next": start + self.page}
        link = {"rel": "next", "method": "POST", "href": f"{self.url}/search", "body": following}
        return {"type": "FeatureCollection", "features": page, "links": [link] if page else []}


def _from_query(params):
    return params | {"bbox": json.loads(f"[{params['bbox']}]")}
